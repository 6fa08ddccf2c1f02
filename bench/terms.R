# Curves by level, random curves and areas: their errors and intervals in simulations, and their
# cost at scale. Rates are in percent.

source("bench/common.R")

# The neighbours on a square lattice, and the place of each area in the unit square.
lattice <- function(side) {
  i <- rep(seq_len(side), side)
  j <- rep(seq_len(side), each = side)
  beside <- cbind(seq_along(i) - 1, seq_along(i) - side) * cbind(i > 1, j > 1)
  list(neighbours = asplit(beside, 1), u = i / side, v = j / side)
}

# The error of curves by level, over that of the shared lambda that is nearest the truth, and
# over that of mgcv's separate ones; and their coverage.
levels <- function() {
  cases <- list(
    "2 unlike" = list(rows = 150, size = c(1, 0)), "2 alike" = list(rows = 150, size = c(1, 1)),
    "6 graded" = list(rows = 60, size = 2^(1:-4)),
    "100 alike" = list(rows = 15, size = rep(0.5, 100)),
    "100 unlike" = list(rows = 15, size = rep(1:0, 50))
  )
  tabulate_by(cases, function(case) {
    over_sets(if (length(case$size) > 10) 4 else 30, function() {
      d <- data.frame(g = gl(length(case$size), case$rows))
      d$x <- runif(nrow(d))
      truth <- d$x + case$size[d$g] * sin(10 * d$x + as.integer(d$g))
      d$y <- truth + rnorm(nrow(d), 0, 0.3)
      seconds <- system.time(fit <- basisreg(y ~ g + phi_smooth(x, by = g), d))[["user.self"]]
      band <- predict(fit, interval = "confidence")
      error <- function(fit) rms(fitted(fit) - truth)
      lambdas <- hyperparameters(fit)$value
      shared <- lapply(min(lambdas) * 3^(-1:3), function(lambda) update(fit, lambda = lambda))
      peer <- if (nlevels(d$g) < 10) mgcv::bam(y ~ g + s(x, by = g, bs = "cr"), data = d)
      c(
        over_best_shared = error(fit) / min(vapply(shared, error, 0)),
        over_mgcv = if (is.null(peer)) NA else error(fit) / error(peer),
        covered = inside(band, truth), seconds = seconds
      )
    })
  })
}

# Subjects whose curves differ in height, slope and two waves, each seen at some random times.
draw_subjects <- function(subjects, rows) {
  d <- data.frame(id = rep(seq_len(subjects), each = rows), x = runif(subjects * rows))
  effects <- matrix(rnorm(4 * subjects), 4) * c(0.5, 0.5, 0.3, 0.1)
  columns <- cbind(1, d$x, sinpi(2 * d$x), cospi(3 * d$x))
  d$truth <- sin(4 * d$x) + rowSums(columns * t(effects)[d$id, ])
  d$y <- d$truth + rnorm(nrow(d), 0, 0.2)
  d$count <- rpois(nrow(d), exp(1 + d$truth))
  d
}

inside <- function(band, truth) 100 * mean(band[, "lwr"] < truth & truth < band[, "upr"])

# In 100 sets: how much 95% bands cover of the curves of known and of new subjects, and how often
# the 5% test finds random curves that are not there.
subjects <- function() {
  cases <- list("10 of 20" = c(10, 20), "40 of 10" = c(40, 10), "200 of 4" = c(200, 4))
  tabulate_by(cases, function(case) {
    over_sets(100, function() {
      d <- draw_subjects(case[[1]], case[[2]])
      new <- transform(draw_subjects(50, 4), id = -id)
      fit <- basisreg(y ~ phi_smooth(x) + phi_smooth(x, by = id, random = TRUE), d)
      counts <- update(fit, count ~ ., family = poisson)
      none <- update(fit, y - truth ~ .)
      band <- function(fit, rows) predict(fit, rows, interval = "confidence", type = "link")
      c(
        known = inside(band(fit, d), d$truth), new = inside(band(fit, new), new$truth),
        new_counts = inside(band(counts, new), 1 + new$truth),
        rejected = 100 * (test_terms(none)$p.value[[2]] < 0.05)
      )
    })
  })
}

# In 40 sets of 15 by 15 areas, a third of them with no rows: how much 95% intervals cover of the
# effects of those, and how often the 5% test finds effects that are not there.
areas <- function() {
  map <- lattice(15)
  covariance <- exp(-as.matrix(stats::dist(cbind(map$u, map$v))) / 0.4)
  cases <- list(
    "counts near 3" = list(rows = 1, level = 1, sd = 0.2),
    "counts near 20" = list(rows = 1, level = 3, sd = 0.2),
    "counts, all smooth" = list(rows = 1, level = 2, sd = 0),
    "Gaussian, 4 rows" = list(rows = 4, sd = 0.2)
  )
  tabulate_by(cases, function(case) {
    over_sets(40, function() {
      truth <- c(0.6 * rnorm(225) %*% chol(covariance)) + rnorm(225, case$level %||% 0, case$sd)
      seen <- sample(225, 150)
      family <- if (is.null(case$level)) gaussian else poisson
      draw <- function(eta) {
        d <- data.frame(area = rep(seen, case$rows))
        eta <- eta[d$area]
        d$y <- if (is.null(case$level)) rnorm(nrow(d), eta, 0.5) else rpois(nrow(d), exp(eta))
        basisreg(y ~ phi_areas(area, map$neighbours), d, family = family)
      }
      band <- predict(draw(truth), data.frame(area = 1:225), interval = "confidence", type = "link")
      c(
        seen = inside(band[seen, ], truth[seen]), unseen = inside(band[-seen, ], truth[-seen]),
        rejected = 100 * (test_terms(draw(0 * truth + mean(truth)))$p.value < 0.05)
      )
    })
  })
}

# The fit and its summary, for subjects of 10 rows and for areas of one count.
scale <- function() {
  curves <- function(d) {
    function() {
      summary(basisreg(y ~ phi_smooth(x) + phi_smooth(x, by = id, random = TRUE), d))
    }
  }
  counts <- function(map) {
    d <- data.frame(area = seq_along(map$u), x = runif(length(map$u)))
    d$y <- rpois(nrow(d), exp(d$x + sin(9 * map$u) * cos(7 * map$v) + rnorm(nrow(d), 1, 0.2)))
    function() summary(basisreg(y ~ x + phi_areas(area, map$neighbours), d, family = poisson))
  }
  set.seed(1)
  cases <- list(
    "500 subjects" = list(curves, draw_subjects(500, 10)),
    "5,000 subjects" = list(curves, draw_subjects(5000, 10)),
    "5,041 areas" = list(counts, lattice(71)), "50,176 areas" = list(counts, lattice(224))
  )
  tabulate_by(cases, function(case) do.call(measure, case))
}

run_parts(list(levels = levels, subjects = subjects, areas = areas, scale = scale))
