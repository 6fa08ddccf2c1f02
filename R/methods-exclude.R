# Naming terms, and leaving some out of a prediction.

# The places in `term_labels()` of the terms that the user named.
match_terms <- function(fit, names, argument) {
  labels <- formula_labels(fit)
  found <- match(names, if (is.numeric(names)) seq_along(labels) else labels)
  for (i in if (is.character(names)) which(is.na(found))) {
    users <- Filter(x = tested_places(fit, labels), function(k) {
      keys <- term_keys(fit, labels[[k]])
      names[[i]] %in% c(keys, raw_names(fit$blueprints$mean, keys))
    })
    if (length(users) > 1) {
      fail(
        "argument", "{.val {names[[i]]}} in {.arg {argument}} is used by {.code {labels[users]}}.",
        i = "Name the term by its label."
      )
    }
    found[[i]] <- users[1]
  }
  if (anyNA(found)) {
    fail(
      "argument", "{.arg {argument}} must be among {.val {labels}}.",
      i = "A term's position will do too, or an input that only it uses."
    )
  }
  with_copies(fit, found)
}

# For each place in `term_labels()`, that of the term that it is a copy of, or else its own. The
# intercept of a further predictor has 0.
term_origins <- function(fit) {
  plain <- count_plain(fit)
  c(seq_len(plain), vapply(fit$model$terms, function(term) {
    if (is_intercept_part(term)) 0 else term[["copy"]] %||% (plain + term$id)
  }, 0))
}

# Some places, each followed by those of its copies.
with_copies <- function(fit, places) {
  origins <- term_origins(fit)
  c(places[0], unlist(lapply(places, function(k) union(k, which(origins == k & k > 0)))))
}

# The places of those among some labels that are no copies and no intercepts.
tested_places <- function(fit, labels = term_labels(fit)) {
  which(term_origins(fit)[seq_along(labels)] == seq_along(labels))
}

# The keys of one term.
term_keys <- function(fit, label) {
  term <- phi_term(fit, label)
  if (!is.null(term)) {
    return(unique(c(term$inputs, term$by, term$multiplier)))
  }
  blueprint <- fit$blueprints$mean
  plain_variable_keys(blueprint)[attr(blueprint$plain, "factors")[, label] > 0]
}

# The phi term with a label, or `NULL` if the label is that of a plain term.
phi_term <- function(fit, label) Find(function(term) term$label == label, fit$model$terms)

# The places in `term_labels()` of the random terms.
random_places <- function(fit) count_plain(fit) + which(is_random(fit$blueprints$mean))

# The places of the terms that `exclude` and lme4's `re.form` leave out.
excluded_places <- function(fit, exclude = NULL, re_form = NULL) {
  none <- identical(re_form, NA) || (inherits(re_form, "formula") && identical(re_form[[2]], 0))
  if (!none && !is.null(re_form)) {
    fail(
      "argument", "{.arg re.form} must be NULL for all random terms, or NA for none.",
      i = "To leave out some of them, name those in {.arg exclude}."
    )
  }
  union(match_terms(fit, exclude, "exclude"), if (none) random_places(fit))
}

# The keys that only excluded terms use. The `variance` of a random term needs all but its group.
idle_keys <- function(fit, excluded, variance = FALSE) {
  if (length(excluded) == 0) {
    return(character())
  }
  keys <- lapply(term_labels(fit), term_keys, fit = fit)
  varying <- if (variance) {
    fit$model$terms[intersect(excluded, random_places(fit)) - count_plain(fit)]
  }
  needed <- unlist(lapply(varying, `[`, c("inputs", "multiplier")))
  setdiff(unlist(keys[excluded]), c(unlist(keys[-excluded]), needed, fit$blueprints$mean$offsets))
}

# A posterior whose predictions are those of one `predictor`, and leave out some terms.
without_terms <- function(posterior, blueprint, excluded, predictor = 0) {
  if (length(excluded) == 0 && predictor == 0) {
    return(posterior)
  }
  own <- which(term_predictors(posterior$terms) == predictor)
  posterior$included <- setdiff(own, excluded - length(labels(blueprint$plain)))
  posterior$omitted <- blueprint$assign %in% excluded | predictor > 0
  posterior
}

# A posterior with no coefficients for the phi terms that it leaves out, where it can do without.
marginal_posterior <- function(posterior, also = NULL) {
  all <- seq_along(posterior$terms)
  gone <- setdiff(all, c(posterior$included %||% all, also))
  local <- posterior$owner[posterior$sparse$columns > 0]
  if (length(gone) == 0 || !is.null(posterior$dual %||% posterior$field) || !all(local %in% gone)) {
    return(posterior)
  }
  kept <- !posterior$owner %in% gone
  for (t in gone) posterior$terms[[t]]$size <- 0
  for (name in c("coefficients", "owner", "aliased", "root")) {
    posterior[[name]] <- take_rows(posterior[[name]], kept)
  }
  replace(posterior, "sparse", list(NULL))
}
