# What the training rows teach a blueprint: levels, contrasts and the names of columns.

#' Store in a blueprint the levels, contrasts and column names that the training rows give
#' @param blueprint (list) From `read_formula()`.
#' @param frame (list) The training frame.
#' @param levels (named list) From `frame_levels()`.
#' @noRd
learn_columns <- function(blueprint, frame, levels = frame_levels(blueprint, frame)) {
  blueprint$levels <- levels
  blueprint$terms <- lapply(blueprint$terms, name_inputs, frame, levels)
  blueprint$plain_names <- if (attr(blueprint$plain, "intercept") == 1) "(Intercept)"
  blueprint$assign <- integer(length(blueprint$plain_names))
  plain <- length(blueprint$plain_keys) > 0
  if (plain) {
    lonely <- intersect(blueprint$plain_keys, names(levels)[lengths(levels) < 2])
    if (length(lonely) > 0) {
      fail("data", "{.var {lonely[[1]]}} has only one level.", i = "Remove it from the formula.")
    }
    categories <- intersect(blueprint$plain_keys, names(levels))
    blueprint$contrasts <- Map(own_contrasts, frame$columns[categories], levels[categories])
    blueprint$logical <- names(Filter(is.logical, frame$columns[blueprint$plain_keys]))
  }
  blueprint$block <- choose_block(blueprint, frame)
  if (plain) {
    x <- plain_matrix(blueprint, frame_rows(frame, 1))
    blueprint[c("plain_names", "assign", "contrasts")] <-
      list(colnames(x), attr(x, "assign"), attr(x, "contrasts"))
  }
  if (is.null(blueprint$block)) blueprint else place_block(blueprint)
}

#' The contrasts of a factor: its own if it has kept its levels, else the session's default
#' @param value (factor or character) The training values.
#' @param levels (character) The levels in use.
#' @noRd
own_contrasts <- function(value, levels) {
  own <- if (identical(levels(value), levels)) attr(value, "contrasts")
  own %||% getOption("contrasts")[[1 + is.ordered(value)]]
}

#' The levels that occur in each categorical key
#' @param blueprint (list) A blueprint.
#' @param frame (list) The training frame.
#' @noRd
frame_levels <- function(blueprint, frame) {
  by <- unlist(lapply(blueprint$terms, `[[`, "by"))
  for (key in by) {
    if (!is_categorical(frame$columns[[key]]) && !is.logical(frame$columns[[key]])) {
      fail(
        "type", "{.arg by} must be a factor, and {.var {key}} is not.",
        i = "Write {.code by = factor({key})}."
      )
    }
  }
  columns <- frame$columns[predictor_keys(blueprint)]
  columns <- columns[vapply(columns, is_categorical, NA) | names(columns) %in% by]
  for (key in names(columns)) check_categories(columns[[key]], key)
  lapply(columns, present_levels)
}

#' The levels that occur in a variable
#' @param value (factor, character or logical) The variable.
#' @noRd
present_levels <- function(value) {
  if (!is.factor(value)) {
    return(levels(factor(unique(value))))
  }
  levels(value)[tabulate(value, nlevels(value)) > 0]
}

#' Warn of text whose categories differ only in case or in spaces
#' @param levels (named list) From `frame_levels()`.
#' @param frame (list) The training frame.
#' @noRd
warn_lookalikes <- function(levels, frame) {
  for (key in unique(names(levels))) {
    if (!is.character(frame$columns[[key]])) next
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

#' Name the columns of a term's inputs
#' @param term (list) A term that has not learned.
#' @param frame (list) The training frame.
#' @param levels (named list) From `frame_levels()`.
#' @noRd
name_inputs <- function(term, frame, levels) {
  columns <- frame$columns[term$inputs]
  names <- as.list(term$inputs)
  factors <- has_trait(term, "linear") & term$inputs %in% names(levels) &
    vapply(columns, is_categorical, NA)
  for (i in which(factors)) names[[i]] <- paste0(names[[i]], levels[[names[[i]]]])
  for (i in which(vapply(columns, function(value) NCOL(value) > 1, NA))) {
    own <- colnames(columns[[i]])
    names[[i]] <- if (is.null(own)) {
      sprintf("%s%d", names[[i]], seq_len(ncol(columns[[i]])))
    } else {
      paste0(names[[i]], own)
    }
  }
  term$input_names <- unlist(names)
  term$input_groups <- rep(seq_along(names), lengths(names))
  term$indicators <- factors[term$input_groups]
  term$factors <- term$inputs[factors]
  term
}
