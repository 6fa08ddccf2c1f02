# The posterior of a field. Given the coefficients it is kriged from the residuals at nearby sites:
# see src/prior/krige.h. A posterior's `field` holds
#   term             the place of the process
#   sites, nuggets, scales   as in design-field.R
#   residual, design each site's mean of the response less the columns' fit, and of the columns
#   noise, first, complements   until it is finished: the weighted residual of each row, with the
#                    field taken out too; and for each site a row, and one less its leverage
#   squares          what the field adds to the penalised sum of squares
#   average          the features of its average over the rows: `kriged`, `carried` and `prior`; and
#                    `pull`, which kriges to a point's covariance with that average
#   size             the number of sites that a prediction draws on

# In the order of `Spread` in src/prior/krige.h.
spreads <- c(none = 0L, variance = 1L, covariance = 2L)

# A posterior of whitened rows as one that has the field for a term.
with_field <- function(posterior, solved, x, source) {
  field <- source$rows$field
  first <- field$first
  unwhitened <- function(white) whiten_field(white, field, TRUE) / (field$root %||% 1)
  noise <- unwhitened(c(solved$residual))
  # The trace of the hat matrix is the sites, less their complements given the coefficients, plus
  # what the coefficients add.
  complements <- field$nuggets * whiten_sites(1 + 0 * first, field, "squares")
  edf <- length(first) - sum(complements) + sum(unwhitened(cpp_multiply(x, posterior$root))^2)
  posterior$edf[[field$term$id + 1]] <- max(edf - sum(posterior$edf), 0)
  squares <- posterior$rss
  posterior <- with_rss(posterior, sum(noise^2), source, 1)

  scale <- source$scale[[1]]
  white <- cbind(solved$residual[first] * scale, x[first, , drop = FALSE])
  values <- whiten_sites(white, field, "inverse")
  share <- tabulate(field$site) / source$n
  pull <- share * field$nuggets
  white_pull <- whiten_sites(pull, field)
  average <- c(cpp_multiply(values, share, TRUE) - cpp_multiply(white, white_pull, TRUE))
  posterior$field <- c(field[c("sites", "nuggets", "scales")], list(
    term = field$term$id, residual = values[, 1], design = values[, -1, drop = FALSE],
    noise = noise * scale, first = first, complements = complements,
    squares = max(squares - posterior$rss, 0),
    average = list(
      kriged = average[[1]], carried = average[-1], pull = pull,
      prior = max(sum(share * pull) - sum(white_pull^2), 0)
    )
  ))
  posterior
}

# A prediction draws on at least the first number of sites. They are doubled until that lowers no
# probe's variance by the share of the second, which moves a mean by its root in standard errors.
# Each costs their square, so they stop at twice the first, plus one site's share of the last.
neighbourhoods <- c(least = 128, gain = 2e-4, probes = 8, shared = 1e7)

# How many sites the predictions of a field should draw on.
neighbourhood_size <- function(field) {
  n <- nrow(field$sites)
  most <- floor(min(2 * neighbourhoods[["least"]] + neighbourhoods[["shared"]] / n, n + 1))
  # Halfway between two coarse sites is seldom at one.
  probes <- thin(seq_len(min(n, neighbourhoods[["least"]])), neighbourhoods[["probes"]])
  points <- (field$sites[probes, , drop = FALSE] + field$sites[pmax(probes %/% 2, 1), ]) / 2
  variance <- function(size) {
    cpp_krige(field, matrix(0, n, 0), points, size, spreads[["variance"]])$spread
  }
  size <- neighbourhoods[["least"]]
  before <- variance(size)
  while (2 * size < most) {
    size <- 2 * size
    now <- variance(size)
    if (all(before - now <= neighbourhoods[["gain"]] * now)) {
      return(size)
    }
    before <- now
  }
  max(most, size)
}

# The residuals and leverages of a field are checked by kriging at so many sites. Where the sites
# leave less than the second share of their freedom, subtraction would lose more than that gains.
field_check <- c(sites = 4000, freedom = 1e-3)

# A posterior whose field is ready to predict. Where the noise hides a smooth field, a site's few
# neighbours tell less than a prediction's many. So the sum of squares and the degrees of freedom
# are corrected to those of the predictions.
finish_posterior <- function(posterior, source) {
  field <- posterior$field
  field$size <- neighbourhood_size(field)
  posterior$field <- field[setdiff(names(field), c("noise", "first", "complements"))]
  if (mean(field$complements) < field_check[["freedom"]]) {
    return(posterior)
  }
  some <- thin(seq_along(field$first), field_check[["sites"]])
  found <- cpp_krige(
    field, field$residual, field$sites[some, , drop = FALSE], field$size, spreads[["variance"]]
  )
  scale <- source$scale[[1]]
  nuggets <- field$nuggets[some]
  rough <- (reflect_sites(as.matrix(field$noise / scale), source$rows$field)[field$first])^2
  kriged <- ((field$residual[some] - found$values) / scale)^2 / nuggets
  excess <- if (any(rough[some] > 0)) sum(rough) * (1 - sum(kriged) / sum(rough[some])) else 0
  share <- sum(1 - found$spread / nuggets) / sum(field$complements[some])
  edf <- posterior$edf[[field$term + 1]] + (1 - share) * sum(field$complements)
  posterior$edf[[field$term + 1]] <- max(edf, 0)
  finished <- with_rss(posterior, max((sqrt(posterior$rss) / scale)^2 - excess, 0), source, 1)
  finished$field$squares <- max(field$squares + posterior$rss - finished$rss, 0)
  finished
}

# The features of a posterior's field. Returns `kriged`, its mean; and for variances `carried`, the
# columns that this mean takes from the model's, `prior`, its variance given the coefficients, and
# `paired`, its covariance then with the average.
field_features <- function(posterior, rows, spread, joint) {
  field <- posterior$field
  term <- posterior$terms[[field$term]]
  kernels <- unlist(unclass(term$basis)[paste0(scale_prefixes, "kernel")])
  if (max(slope_orders(rows)) > min(smoothness[kernels])) {
    fail(
      "argument", "A further scale of {.code {term$label}} is too rough for that derivative.",
      i = "Give the {.arg width}, or fit it with {.code method = \"lowrank\"}."
    )
  }
  if (spread && joint) check_joint_rows(rows$n)
  columns <- if (spread) cbind(field$residual, field$average$pull, field$design) else field$residual
  points <- field_points(term$basis, term_input(term, rows))
  targets <- krige_targets(points, term$basis$metric / field_spans(term$basis), rows)
  found <- cpp_krige(field, columns, targets, field$size, spread * spreads[[2 + joint]])
  if (!spread) {
    return(list(kriged = found$values[, 1], prior = 0))
  }
  list(
    kriged = found$values[, 1], paired = found$values[, 2],
    carried = found$values[, -(1:2), drop = FALSE],
    prior = if (joint) found$spread else c(found$spread)
  )
}

# Add a multiple of a field's average to some features.
add_field_average <- function(features, average, multiple, spread, joint) {
  if (is.null(average)) {
    return(features)
  }
  n <- nrow(features$design)
  features$kriged <- (features$kriged %||% 0) + multiple * average$kriged
  if (spread) {
    features$carried <- (features$carried %||% 0) + outer(rep(multiple, n), average$carried)
    half <- rep_len(multiple * (features$paired %||% 0) + multiple^2 * average$prior / 2, n)
    features$prior <- features$prior + if (joint) outer(half, half, "+") else 2 * half
  }
  features
}

# A simulation has no noise to blur its neighbours, so each point is conditioned on this many. It
# leaves out less than the second share of the noise's variance.
field_draws <- c(neighbours = 40, nugget = 1e-6)

# Draws of a process of some scales at some points, with a `nugget` at each distinct one.
simulate_field <- function(points, scales, nugget, normal) {
  whole <- ordered_sites(points)
  size <- length(whole$first)
  whole$nuggets <- rep(nugget, size)
  check_matrix_size(size, ncol(normal(0)), "Use fewer draws.")
  whole$neighbours <- cpp_link_sites(whole$sites, field_draws[["neighbours"]])
  whiten_sites(normal(size), with_scales(whole, scales), "inverse")[whole$site, , drop = FALSE]
}

# Draws of a field's departure from its kriged mean, in units of sigma. The process is simulated at
# the sites and the rows together. Its error when it is kriged from the sites, with noise, has the
# distribution that is wanted.
draw_field <- function(posterior, rows, normal, prior) {
  field <- posterior$field
  term <- posterior$terms[[field$term]]
  points <- field_points(term$basis, term_input(term, rows))
  nugget <- field_draws[["nugget"]] * min(field$nuggets)
  values <- simulate_field(rbind(points, if (!prior) field$sites), field$scales, nugget, normal)
  draws <- values[seq_len(rows$n), , drop = FALSE]
  if (prior) {
    return(draws)
  }
  observed <- values[-seq_len(rows$n), , drop = FALSE] +
    sqrt(field$nuggets) * normal(nrow(field$sites))
  draws - cpp_krige(field, observed, points, field$size, spreads[["none"]])$values
}
