# The fit without some of its columns, found from its posterior alone. A fit from chunks has no rows
# to solve again.

# A posterior given that the coefficients that are `dropped` are 0, with its settings held. It has
# its `coefficients`, `edf`, `unpenalised`, `rss` and `sigma`, and is for comparing with others.
condition_posterior <- function(posterior, dropped, n) {
  free <- posterior$penalty == 0 & !posterior$aliased
  posterior$unpenalised <- posterior$unpenalised - sum(free[dropped])
  if (!any(dropped)) {
    return(posterior)
  }
  if (!can_condition(posterior)) {
    return(replace(posterior, c("edf", "rss"), list(NA * posterior$edf, NA_real_)))
  }
  posterior <- dense_posterior(posterior)
  root <- posterior$root
  before <- posterior$coefficients
  owner <- posterior$owner
  # The coefficients are their mean plus `root` times standard normals, of which some are now known.
  turn <- qr(t(root[dropped, , drop = FALSE]), LAPACK = TRUE)
  known <- forwardsolve(t(qr.R(turn)), before[dropped][turn$pivot])
  image <- cpp_multiply(root, qr.Q(turn))
  after <- replace(before - c(cpp_multiply(image, known)), dropped, 0)
  edf <- (1 - posterior$penalty * (rowSums(root^2) - rowSums(image^2))) * !dropped
  rss <- posterior$rss + sum(known^2) + sum(posterior$penalty * (before^2 - after^2))
  posterior[c("coefficients", "rss")] <- list(after, rss)
  posterior$edf[] <- vapply(0:length(posterior$terms), function(t) sum(edf[owner == t]), 0)
  if (!isTRUE(posterior$known)) posterior$sigma <- sqrt(rss / (n - sum(edf)))
  posterior
}

# Does a posterior tell that? Not if a collinear column could take the place of one that is dropped,
# if it is more than the solution at a diagonal penalty, or if its covariance is too large to form.
can_condition <- function(posterior) {
  plain <- !vapply(posterior$terms, function(term) is_moved(term) || is_dependent(term), NA)
  all(plain, !posterior$aliased, length(posterior$owner) <= limits$columns)
}
