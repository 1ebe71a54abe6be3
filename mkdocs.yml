site_name: mlxp
site_dir: dist/site
theme:
  name: material
  font: false
nav:
  - index.md
  - backends.md
  - compatibility.md
  - networks.md
  - learning.md
  - saving.md
  - dask.md
  - limits.md
  - performance.md
  - gallery.md
  - architecture.md
  - reference.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}  # Some entries describe several names at once.
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
