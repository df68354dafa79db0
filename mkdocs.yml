site_name: simverdict
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

plugins: [search]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  nav: {omitted_files: warn}
  links: {anchors: warn, unrecognized_links: warn}

nav:
  - Start: index.md
  - Tutorials:
      - tutorials/gauge.md
      - tutorials/basins.md
      - tutorials/landscape.md
      - tutorials/climate.md
      - tutorials/flood.md
      - tutorials/coast.md
      - tutorials/forecast.md
      - tutorials/calibrate.md
      - tutorials/notebook.md
  - How to:
      - verdict.md
      - report.md
      - inputs.md
      - lining-up.md
      - scorecard.md
      - members.md
      - derived.md
      - forecasts.md
      - events.md
      - meshes.md
      - simulate.md
      - calibration.md
      - suggest.md
      - reruns.md
      - clusters.md
      - model-choice.md
  - Reference:
      - reference/settings.md
      - reference/outputs.md
      - reference/figures.md
      - reference/command.md
      - reference/python.md
      - reference/formats.md
      - reference/tables.md
      - reference/quantities.md
      - reference/workflow.md
      - reference/model-choice.md
      - reference/architecture.md
  - Methods:
      - methods/measures.md
      - methods/ties.md
      - methods/verdict.md
      - methods/sites.md
      - methods/members.md
      - methods/forecasts.md
      - methods/events.md
      - methods/calibration.md
      - methods/diagnostics.md
      - methods/model-choice.md
      - methods/performance.md
