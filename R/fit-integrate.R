# Random effects under a family, integrated out of the likelihood of the other coefficients: see
# src/engine/posterior.h and quadrature.h.

# Quadrature may take a variance up to this many times Laplace's, or as many times less. Where each
# group is all of one outcome, the likelihood rises for ever.
quadrature_reach <- 25

# Which terms are integrated out? Random effects with a lambda of 0 are plain ones.
integrated_terms <- function(terms, control) {
  isTRUE(control$integrate) & with_trait(terms, "random") & !vapply(terms, `[[`, NA, "unpenalised")
}

# Is there one group with one effect, which may take any value under a true likelihood?
suits_quadrature <- function(source, state, integrated) {
  if (sum(integrated) != 1) {
    return(FALSE)
  }
  term <- state$terms[[which(integrated)]]
  family <- link_family(source$noise)
  sharing <- sum(vapply(state$terms, function(other) identical(other$by, term$by), NA))
  all(
    term$size == 1, sharing == 1, !is_dependent(term), predictor_of(term) == 0,
    !isTRUE(family$coupled),
    is_likely(source, family), is_unitless(source$noise),
    source$noise$link != "log" || family$scale != "logit"
  ) && effect_variances(term, state$lambda[[term$id]]) > 0
}

# What the engine is to do at the last mode. Quadrature estimates the `moved` entries of the point.
finishing_task <- function(source, state, integrated, moved) {
  family <- link_family(source$noise)
  task <- list(
    integrated = integrated, constraints = shape_constraints(state$terms, plain_count(source)),
    canonical = source$noise$link == family$canonical && !is.null(family[["dispersion"]]),
    sparing = is_anchored(source, state$terms)
  )
  # A joint family keeps the observed information, as the packages for each do. That of zeros or of
  # a shape may be negative in some of a penalised term's modes, so there the expected is used.
  if (is_joint(source$noise)) {
    bent <- !is.null(source$noise[["zero"]]) || length(state$shape) > 0
    task$ends_expected <- bent && any(state$open & !with_trait(state$terms, "random"))
    task$canonical <- !task$ends_expected
  }
  if (suits_quadrature(source, state, integrated)) {
    reach <- log(c(state$lambda)) %o% c(1, 1) +
      rep(c(-1, 1), each = length(state$lambda)) * log(quadrature_reach)
    own <- seq_along(state$shape)
    task$upper <- c(source$upper[own], reach[, 2])
    task$lower <- replace(
      rep(Inf, length(task$upper)), moved, c(source$lower[own], reach[, 1])[moved]
    )
  }
  task
}

# A state with its last posterior and its curvature, whose random effects keep their variances at a
# new `dispersion`. Quadrature estimates them again, if it was the plain likelihood that chose them.
integrate_state <- function(source, state, control, integrated, dispersion) {
  searched <- state
  random <- state$open & with_trait(state$terms, "random")
  likely <- control$select == "reml" && dispersion == state$dispersion
  moved <- if (likely) c(seq_along(state$shape), length(state$shape) + which(random))
  task <- finishing_task(source, state, integrated, moved)
  delayedAssign("curvature", find_curvature(source, searched, control))
  # Unless quadrature may give it, it is found while the source is at the joint mode.
  if (is.null(task$lower)) force(curvature)
  state$lambda[random, ] <- state$lambda[random, ] * dispersion / state$dispersion
  state$dispersion <- dispersion
  state$best <- solve_state(source, state, control, finish = task)
  found <- state$best[[1]]$ended$quadrature
  if (length(moved) > 0 && length(found$point) > 0) {
    if (length(state$shape) > 0) state$shape <- found$point[seq_along(state$shape)]
    state$lambda[] <- state$best[[1]]$lambda
    curvature <- if (any(random)) c(found$curvature, list(moved = moved))
  }
  if (!is.null(curvature)) {
    if (!any(integrated, is_joint(source$noise))) curvature$shifts <- NULL
    curvature$dispersed <- length(state$shape) > 0 && has_free_dispersion(link_family(source$noise))
  }
  replace(state, "curvature", list(curvature))
}
