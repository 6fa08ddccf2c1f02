# Expectation propagation (Minka, 2001) for a regression whose coefficients have a mixture of normal
# priors, on a grid of variances that includes 0 (Stephens, Biostatistics 18, 2017). Each
# coefficient's prior is replaced by a normal `site`, with a `mean` and a `variance`. What the rows
# and the other sites say of it is its `cavity`: an `estimate` and the `variance` of that.
#
# The `problem` is from selection_problem(). The `sites` also hold the `grid` and its `weights`, and
# the variance of the `noise`.

# The grid's variances differ by this factor, from that of the ridge up.
variance_ratio <- 4

# Each round moves the sites this share of the way, since correlated inputs would otherwise all take
# the same effect at once, and takes so many EM `steps` in the weights.
propagation <- c(damping = 0.7, steps = 10, rounds = 100)

# Among inputs that are nearly copies, an effect may pass to and fro for ever. So the result is the
# average of the later rounds, as with a Markov chain. The rounds end when that moves the fitted
# values by less than this share of the leave-one-out residuals.
settled_move <- 0.01

# So many sites have a variance of their own, or this share of the rows if that is more. The rest
# share their mean variance, as in approximate message passing, and so cost only their products.
own_sites <- c(least = 100, share = 0.25)

# A site's variance is at most this many times its cavity's, which leaves the data all the say. It
# is at least this share of the least on the grid, so that it can grow back.
site_bounds <- c(widest = 100, narrowest = 1e-3)

# Many tiny effects cannot be told from noise. So the noise is estimated as if from this many more
# rows whose errors are those of cross-validation, which keeps it off 0.
noise_rows <- 3

# The sites of a ridge of some `variance`, with equal shares of that on all the grid.
ridge_sites <- function(problem, variance, noise) {
  size <- length(problem$norms)
  total <- sum(problem$y^2) / problem$weight
  # A ridge that has vanished may have missed one strong input.
  least <- max(variance, noise / problem$weight / size)
  grid <- least * variance_ratio^(0:ceiling(log(max(size, total / least), variance_ratio)))
  weights <- least / grid / (length(grid) + 1)
  list(
    mean = double(size), variance = rep(variance, size), noise = noise, grid = c(0, grid),
    weights = c(1 - sum(weights), weights)
  )
}

# The `columns` of the sites that are `own`, the variance that the others have `shared`, and the
# factor `lower` of the rows' covariance over the noise. With those, the `white` residuals from the
# sites' means.
factor_sites <- function(problem, sites) {
  own <- separate_sites(problem, sites$variance)
  shared <- if (length(own) < length(sites$mean)) mean(sites$variance[-own]) else 0
  columns <- problem$columns(own)
  spread <- sqrt(pmax(sites$variance[own] - shared, 0) / sites$noise)
  kernel <- cpp_outer_gram(columns * rep(spread, each = nrow(columns)))
  if (shared > 0) kernel <- kernel + problem$kernel() * (shared / sites$noise)
  lower <- cpp_cholesky_plus_identity(kernel)
  white <- forwardsolve(lower, problem$y - problem$times(sites$mean))
  list(own = own, shared = shared, columns = columns, lower = lower, white = white)
}

# The places of the sites that have a variance of their own: the widest.
separate_sites <- function(problem, variances) {
  count <- max(own_sites[["least"]], round(own_sites[["share"]] * length(problem$y)))
  sort(utils::head(order(-variances), count))
}

# The `cavity` of each coefficient; the residuals' `squares` and `df`, their mean square by `gcv`,
# and their values when `left_out`.
solve_sites <- function(problem, sites) {
  found <- factor_sites(problem, sites)
  own <- found$own
  residual <- backsolve(found$lower, found$white, upper.tri = FALSE, transpose = TRUE)
  complement <- cpp_dual_complement(found$lower, matrix(0, length(residual), 0))
  edf <- sum(1 - complement)
  information <- problem$norms
  information[own] <- rowSums(cpp_solve_rows(t(found$columns), found$lower)^2) / sites$noise
  if (any(information[-own] > 0)) {
    left <- edf - sum(sites$variance[own] * information[own])
    information[-own] <- information[-own] * left / found$shared / sum(information[-own])
  }
  # A constant input, or one that the rest of the model has, tells nothing.
  information <- pmax(information, least_share * problem$weight / sum(problem$y^2))
  df <- problem$df - edf
  list(
    cavity = list(
      estimate = sites$mean + problem$cross(residual) / sites$noise / information,
      variance = pmax(1 / information - sites$variance, least_share / information)
    ),
    squares = sum(residual^2), df = df, gcv = sum(residual^2) * problem$df / df^2,
    left_out = residual / complement
  )
}

# The log density of each cavity's estimate, given a prior of some variance, less a constant.
cavity_density <- function(variance, cavity) {
  total <- cavity$variance + variance
  -(log(total) + cavity$estimate^2 / total) / 2
}

# The `densities` under a grid of variances, over each row's greatest, whose log is the `top`.
grid_densities <- function(cavity, grid) {
  logs <- matrix(vapply(grid, cavity_density, cavity$estimate, cavity), ncol = length(grid))
  top <- logs[cbind(seq_len(nrow(logs)), max.col(logs, "first"))]
  list(densities = exp(logs - top), top = top)
}

# The new `weights`. Under them, each coefficient's posterior `mean` and `variance`, and the prior
# variance of a `ridge` that gives that mean.
mixture_moments <- function(cavity, grid, weights) {
  densities <- grid_densities(cavity, grid)$densities
  for (step in seq_len(propagation[["steps"]])) {
    shares <- c(cpp_multiply(densities, 1 / cpp_multiply(densities, weights), TRUE))
    # A weight that reached 0 could never come back.
    weights <- pmax(weights * shares / nrow(densities), least_share)
  }
  total <- c(cpp_multiply(densities, weights))
  average <- function(values) c(cpp_multiply(densities * values, weights)) / total
  kept <- outer(cavity$variance, grid, function(own, prior) prior / (own + prior))
  first <- average(kept)
  list(
    weights = weights, mean = first * cavity$estimate,
    variance = first * cavity$variance + pmax(average(kept^2) - first^2, 0) * cavity$estimate^2,
    ridge = cavity$variance * first / pmax(1 - first, least_share)
  )
}

# The posterior `mean` and `variance` that some sites and their cavities give.
site_moments <- function(sites, cavity) {
  kept <- sites$variance / (sites$variance + cavity$variance)
  list(mean = sites$mean + kept * (cavity$estimate - sites$mean), variance = kept * cavity$variance)
}

# Sites that have moved towards those that give the posterior some moments.
matched_sites <- function(problem, sites, cavity, moments) {
  wanted <- moments$variance / cavity$variance
  most <- 1 - 1 / site_bounds[["widest"]]
  # An input that may or may not matter is less certain than its cavity, which no site can express.
  # The others take up that excess, so that the degrees of freedom stay right.
  kept <- pmin(wanted + mean(pmax(wanted - most, 0)), most)
  variance <- pmin(cavity$variance * kept / (1 - kept), max(sites$grid))
  variance <- pmax(variance, site_bounds[["narrowest"]] * sites$grid[[2]])
  site_mean <- function(mean, variance) mean - variance * (cavity$estimate - mean) / cavity$variance
  old <- (1 - propagation[["damping"]]) / sites$variance
  new <- propagation[["damping"]] / variance
  sites$mean <- (old * sites$mean + new * site_mean(moments$mean, variance)) / (old + new)
  sites$variance <- 1 / (old + new)
  mean <- site_moments(sites, cavity)$mean
  own <- separate_sites(problem, sites$variance)
  sites$variance[-own] <- mean(sites$variance[-own])
  replace(sites, "mean", list(site_mean(mean, sites$variance)))
}

# Propagate from some sites that have been `solved`, for at `least` so many rounds. It gives the
# last `sites`, their `cavity` and the `ridge` of mixture_moments(), and the average `mean`.
propagate <- function(problem, sites, solved, least) {
  means <- list()
  fitted <- 0
  for (round in seq_len(propagation[["rounds"]])) {
    tick(paste("propagating the sparse prior, round", round))
    mixed <- mixture_moments(solved$cavity, sites$grid, sites$weights)
    sites$weights <- mixed$weights
    means <- utils::tail(c(means, list(site_moments(sites, solved$cavity)$mean)), (round + 1) %/% 2)
    mean <- Reduce(`+`, means) / length(means)
    before <- fitted
    fitted <- problem$times(mean)
    squares <- min(sum(solved$left_out^2), problem$df * solved$gcv)
    if (round >= least && !isTRUE(sum((fitted - before)^2) > settled_move^2 * squares)) break
    sites <- matched_sites(problem, sites, solved$cavity, mixed)
    if (is.null(problem[["variance"]])) {
      noise <- (solved$squares + noise_rows * solved$gcv) / (solved$df + noise_rows)
      sites$noise <- max(noise, problem$least_noise)
    }
    solved <- solve_sites(problem, sites)
  }
  list(sites = sites, cavity = solved$cavity, ridge = mixed$ridge, mean = mean)
}

# The log likelihood that the cavities gain from the mixture, over the best single normal prior.
mixture_gain <- function(sites, cavity) {
  found <- grid_densities(cavity, sites$grid)
  single <- function(log_variance) sum(cavity_density(exp(log_variance), cavity))
  ends <- log(range(sites$grid[-1]) * c(site_bounds[["narrowest"]], 1))
  sum(found$top + log(found$densities %*% sites$weights)) -
    stats::optimize(single, ends, maximum = TRUE)$objective
}
