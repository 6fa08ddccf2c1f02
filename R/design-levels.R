# What the training rows teach a blueprint: levels, contrasts and the names of columns.

# Store in a blueprint the levels, contrasts and column names that the training rows give.
learn_columns <- function(blueprint, frame, levels = checked_levels(blueprint, frame)) {
  for (term in blueprint$terms[with_trait(blueprint$terms, "areas")]) {
    check_areas(levels[[term$by]], term)
    levels[[term$by]] <- term$basis$areas
  }
  blueprint$levels <- levels
  for (t in seq_along(blueprint$terms)) {
    blueprint$terms[[t]] <- name_inputs(blueprint$terms[[t]], frame, levels)
  }
  blueprint$plain_names <- if (attr(blueprint$plain, "intercept") == 1) "(Intercept)"
  blueprint$assign <- rep(0L, length(blueprint$plain_names))
  plain <- length(blueprint$plain_keys) > 0
  if (plain) {
    categories <- blueprint$plain_keys[blueprint$plain_keys %in% names(levels)]
    lonely <- categories[lengths(levels[categories]) < 2]
    if (length(lonely) > 0) {
      fail("data", "{.var {lonely[[1]]}} has only one level.", i = "Remove it from the formula.")
    }
    blueprint$contrasts <- Map(own_contrasts, frame$columns[categories], levels[categories])
    blueprint$logical <-
      blueprint$plain_keys[vapply(frame$columns[blueprint$plain_keys], is.logical, NA)]
  }
  blueprint$block <- choose_block(blueprint, frame)
  if (plain) {
    x <- plain_matrix(blueprint, frame_rows(frame, 1))
    blueprint[c("plain_names", "assign", "contrasts")] <-
      list(colnames(x), attr(x, "assign"), attr(x, "contrasts"))
  }
  if (is.null(blueprint$block)) blueprint else place_block(blueprint)
}

# The contrasts of a factor: its own if it has kept its levels, else the session's default.
own_contrasts <- function(value, levels) {
  own <- if (identical(levels(value), levels)) attr(value, "contrasts")
  own %||% getOption("contrasts")[[1 + is.ordered(value)]]
}

# The levels that occur in each categorical key.
frame_levels <- function(blueprint, frame) {
  by <- NULL
  for (term in blueprint$terms) by <- c(by, term$by)
  columns <- frame$columns[predictor_keys(blueprint)]
  levels <- columns[0]
  for (i in seq_along(columns)) {
    key <- names(columns)[[i]]
    if (is_categorical(columns[[i]]) || any(by == key)) {
      levels[[key]] <- present_levels(columns[[i]])
    }
  }
  levels
}

# Refuse areas that a term's neighbours lack.
check_areas <- function(areas, term) {
  known <- term$basis$areas
  lacking <- setdiff(as.character(areas), known)
  if (length(lacking) > 0) {
    fail(
      "level", "The {.arg neighbours} of {.code {term$label}} lack the area{?s} {.val {lacking}}.",
      i = "They have {.val {known}}. Name them as the data do, and list any island with no links."
    )
  }
}

# The levels of all the training rows, unless some are numbers or dates that were stored as text.
checked_levels <- function(blueprint, frame, levels = frame_levels(blueprint, frame)) {
  delayedAssign("inputs", unlist(lapply(blueprint$terms, `[[`, "inputs")))
  for (key in if (length(levels) > 0) without(names(levels), id_keys(blueprint$terms))) {
    check_categories(levels[[key]], frame$columns[[key]], key, key %in% inputs)
  }
  levels
}

# The keys of the groups of random terms.
id_keys <- function(terms) {
  keys <- NULL
  for (term in terms) if (!is.null(term$by) && has_trait(term, "random")) keys <- c(keys, term$by)
  keys
}

# The levels that occur in a variable.
present_levels <- function(value) {
  if (!is.factor(value)) {
    return(levels(factor(unique(value))))
  }
  levels <- attr(value, "levels")
  levels[tabulate(value, length(levels)) > 0]
}

# Warn of categories that look like amounts or dates, or that differ only in case or in spaces.
warn_categories <- function(blueprints, frame) {
  levels <- ids <- NULL
  for (blueprint in blueprints) {
    levels <- c(levels, blueprint$levels)
    ids <- c(ids, id_keys(blueprint$terms))
  }
  for (key in names(first_by_name(levels))) {
    if (!key %in% ids) warn_amounts(levels[[key]], frame$columns[[key]], key)
    if (!is.character(frame$columns[[key]])) next
    if (!key %in% ids) warn_times(levels[[key]], key)
    plain <- gsub("([A-Z])|\\s", "\\L\\1", levels[[key]], perl = TRUE, useBytes = TRUE)
    if (anyDuplicated(plain)) {
      alike <- levels[[key]][plain == plain[[anyDuplicated(plain)]]]
      caution(
        "levels", "{.var {key}} has the values {.val {alike}}, which count as separate categories.",
        i = "Spell them alike or, if they do differ, make the variable a factor."
      )
    }
  }
}

# Name the columns of a term's inputs.
name_inputs <- function(term, frame, levels) {
  names <- columns <- frame$columns[term$inputs]
  factors <- rep(FALSE, length(columns))
  names(factors) <- term$inputs
  for (i in seq_along(columns)) {
    value <- columns[[i]]
    name <- term$inputs[[i]]
    if (is_categorical(value) && takes_indicators(term) && name %in% names(levels)) {
      factors[[i]] <- TRUE
      name <- paste0(name, levels[[name]])
    }
    if (startsWith(term$inputs[[i]], "~") && !is.null(colnames(value))) {
      name <- colnames(value)
    } else if (!is.null(dim(value)) && NCOL(value) > 1) {
      name <- paste0(name, colnames(value) %||% seq_len(ncol(value)))
    }
    names[[i]] <- name
  }
  groups <- rep(seq_along(names), lengths(names))
  term[c("input_names", "input_groups", "indicators", "factors")] <- list(
    as.character(c(names, recursive = TRUE, use.names = FALSE)), groups, factors[groups],
    term$inputs[factors]
  )
  term
}
