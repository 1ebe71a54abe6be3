"""mlxp's hot loops. `cpu` and `cuda` offer the same operations; `common` is compiled into both."""
