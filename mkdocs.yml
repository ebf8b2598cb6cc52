site_name: pykeen-hyper
theme:
  name: readthedocs
  highlightjs: false
nav:
  - First steps: index.md
  - Your own data: data.md
  - Using a run: runs.md
  - From PyKEEN: pykeen.md
  - Models: models.md
  - Protocols: protocols.md
  - Results: results.md
  - Performance: performance.md
  - The run folder: run-folder.md
  - Limits: limits.md
  - API: api.md
  - Commands: commands.md
  - Contributing: contributing.md
validation:
  anchors: warn
markdown_extensions:
  - mkdocs-click
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options:
              warn_unknown_params: false
