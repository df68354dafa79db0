"""Statistics on plain arrays. Nothing here knows of files, settings or Snakemake."""
