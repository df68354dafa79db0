# The R side of benchmark_sampler.py: prints the version of spatstat.random, and the CPU seconds that rmh took.
# Usage: Rscript benchmark_sampler.R POINTS.csv SIDE STEPS THETA_N THETA_U RADIUS SATURATION
suppressPackageStartupMessages({
  library(spatstat.geom)
  library(spatstat.random)
})
words <- commandArgs(trailingOnly = TRUE)
given <- setNames(as.list(as.numeric(words[-1])), c("side", "steps", "n", "u", "radius", "saturation"))
points <- read.csv(words[1])
window <- square(given$side)
model <- rmhmodel(
  cif = "geyer", w = window,
  par = list(beta = exp(given$n), gamma = exp(given$u), r = given$radius, sat = given$saturation)
)
# Births and deaths only, equally likely, on a torus: the same chain as simverdict's.
control <- rmhcontrol(nrep = given$steps, periodic = TRUE, expand = 1, p = 0, q = 0.5)
start <- rmhstart(x.start = ppp(points$x, points$y, window = window))
set.seed(1)
used <- system.time(rmh(model, start = start, control = control, verbose = FALSE))
cat(format(packageVersion("spatstat.random")), used[["user.self"]] + used[["sys.self"]], "\n")
