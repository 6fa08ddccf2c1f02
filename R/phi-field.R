# A `phi_gp` that is fitted as a field: by a sparse approximation on the rows themselves. Its basis
# then has a `metric`, which maps the inputs, over their spans, to where neighbours are sought. It
# may have an `angle`, and a `width`, `kernel` and `lambda` for each further scale.

# The names of each scale's settings begin with these.
scale_prefixes <- c("", "second_", "third_")

# Inputs as shares of their training spans.
field_inputs <- function(basis, x) as.matrix(cpp_standardise(x, basis$origin, field_spans(basis)))

# The training span of each input.
field_spans <- function(basis) c(diff(phi_survey(basis)$extent))

# Inputs in a field's metric.
field_points <- function(basis, x) cpp_multiply(field_inputs(basis, x), basis$metric)

# A field's scales, as the core takes them. Each has its `variance` over sigma^2, the `map` from
# the metric to widths, and its kernel's `shape`.
field_scales <- function(basis, lambda) {
  lambda <- c(lambda, unlist(unclass(basis)[paste0(scale_prefixes[-1], "lambda")]))
  Map(function(prefix, lambda) {
    width <- basis[[paste0(prefix, "width")]]
    map <- diag(length(width))
    angle <- basis[["angle"]] / 180
    if (length(angle) > 0) map[1:2, 1:2] <- c(1, 1, -1, 1) * cospi(angle - c(0, 0.5, 0.5, 0))
    map <- field_spans(basis) * map / rep(width, each = length(width))
    shape <- basis_shapes[[basis[[paste0(prefix, "kernel")]]]]
    list(map = solve(basis$metric, map, tol = 0), variance = 1 / lambda, shape = shape)
  }, scale_prefixes[seq_along(lambda)], lambda)
}

# The `width` and any `angle` of a scale. The angle is in degrees, from the first input towards the
# second, and within 45 of 0.
scale_settings <- function(basis, map) {
  squares <- tcrossprod(map / field_spans(basis))
  along <- diag(squares)
  if (length(along) == 1 || squares[[1, 2]] == 0) {
    return(list(width = 1 / sqrt(along)))
  }
  angle <- atan(2 * squares[[1, 2]] / (along[[1]] - along[[2]])) / 2
  along[1:2] <- along[1:2] + c(1, -1) * tan(angle) * squares[[1, 2]]
  list(width = 1 / sqrt(along), angle = angle * 180 / pi)
}
