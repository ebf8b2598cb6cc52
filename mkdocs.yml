site_name: pykeen-hyper
theme:
  name: readthedocs
  highlightjs: false
nav:
  - First steps: index.md
  - Your own data: data.md
  - Using a run: runs.md
  - Keeping a graph: curating.md
  - From PyKEEN: pykeen.md
  - Models: models.md
  - Evidence: evidence.md
  - Protocols: protocols.md
  - Results: results.md
  - The papers as published: papers.md
  - Performance: performance.md
  - The run folder: run-folder.md
  - Limits: limits.md
  - API: api.md
  - Commands: commands.md
  - Contributing: contributing.md
validation:
  anchors: warn
