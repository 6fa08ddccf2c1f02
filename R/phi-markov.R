# A hidden term has one value at each of some sites, under a prior in which each site depends on a
# few others: see src/prior/markov.h. No formula names it. Its basis holds that `prior`, which has
# the `lag` of each site of a series, and the prior's `setting`, within `bounds`. Otherwise it is a
# random intercept. Rows that have one are `factored`: only the engine's sparse factor can solve
# them.

#' @export
phi_traits.phi_markov <- function(term) list(checked = TRUE, random = TRUE, markov = TRUE)

#' @export
phi_learn.phi_markov <- function(term, x) term

#' @export
phi_settings.phi_markov <- function(term) {
  list(setting = c(list(kind = "real", start = term$start), term$bounds))
}

# The key of a frame's column of sites.
site_key <- "(site)"

# A prepared model with a hidden term in place `id`, where each row has some `site`.
with_hidden_term <- function(prepared, id, label, basis, site, sites) {
  intercept <- list(intercept = TRUE, effects = "(Intercept)", center = double(), scale = double())
  basis <- structure(c(basis, intercept), class = c("phi_markov", "phi_random", "phi"))
  term <- list(
    id = 1, label = label, inputs = character(), input_names = character(), by = site_key,
    basis = basis, traits = phi_traits(basis)
  )
  own <- list(n = length(site), intercept = TRUE, inputs = list(matrix(0, length(site), 0)))
  levels <- stats::setNames(list(as.character(seq_len(sites))), site_key)
  lambda <- prepared$control$lambda[id]
  learned <- learn_terms(list(terms = list(term), levels = levels), own, lambda)[[1]]
  prepared$terms[[id]] <- replace(learned, "id", id)
  prepared$control$lambda[[id]] <- lambda
  prepared$rows$inputs[id] <- own$inputs
  prepared$rows$by[[id]] <- site
  prepared$rows$factored <- TRUE
  prepared
}
