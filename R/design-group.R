# Groups: of random effects, and of serially correlated noise. Their ids are levels, whatever type
# they have.

# The ids of one or more variables together, as a factor. Saved fits call this by its name.
group_levels <- function(...) {
  ids <- lapply(list(...), id_levels)
  Reduce(cross_levels, if (length(ids) > 1) lapply(ids, quote_colons) else ids)
}

# A factor whose labels can be joined to others by colons, with no two combinations alike.
quote_colons <- function(id) {
  labels <- levels(id)
  odd <- grepl("[:`]", labels, useBytes = TRUE)
  labels[odd] <- paste0("`", gsub("`", "``", labels[odd], fixed = TRUE), "`")
  structure(id, levels = labels)
}

# Ids as a factor whose labels do not depend on the other rows, or on how a number is stored.
id_levels <- function(id) {
  if (!is.atomic(id) || NCOL(id) > 1) {
    fail("type", "A group needs one id per row, not {describe(id)}.")
  }
  if (is.factor(id)) {
    return(id)
  }
  id <- id_storage(id)
  if (inherits(id, "haven_labelled")) id <- as.vector(unclass(id))
  values <- sort(unique(id))
  labels <- if (is.double(values) && !inherits(values, "Date")) {
    numbers <- as.double(values)
    warn_rounded_ids(numbers)
    sprintf(ifelse(numbers == round(numbers), "%.0f", "%.15g"), numbers)
  } else {
    as.character(values)
  }
  factor(match(id, values), seq_along(values), labels)
}

# The combinations that occur of the levels of two factors.
cross_levels <- function(a, b) {
  code <- (as.double(a) - 1) * nlevels(b) + as.double(b) - 1
  found <- sort(unique(code))
  labels <- paste0(levels(a)[found %/% nlevels(b) + 1], ":", levels(b)[found %% nlevels(b) + 1])
  factor(match(code, found), seq_along(found), labels)
}

# The parts of an expression that some operators join.
joined_parts <- function(expr, operators) {
  if (!rlang::is_call(expr, c("(", operators))) {
    return(list(expr))
  }
  do.call(c, lapply(as.list(expr)[-1], joined_parts, operators))
}

# The call that gives the levels of some variables together.
group_call <- function(parts) as.call(c(call(":::", quote(basisreg), quote(group_levels)), parts))

# The variable behind the group of a term. One that is `mapped` has a key of its own, since its
# levels are all those of the map.
read_group <- function(group, within, read, scope, mapped = FALSE) {
  expr <- rlang::quo_squash(group)
  if (rlang::is_call(expr, c("/", "|", "||", "+", "*"))) refuse_group(expr, scope)
  parts <- joined_parts(expr, ":")
  own <- lapply(parts, function(part) read(rlang::quo_set_expr(group, part)))
  shown <- paste(vapply(own, `[[`, "", "shown"), collapse = ":")
  if (!is.null(within)) parts <- c(parts, rlang::quo_squash(within))
  if (length(parts) == 1 && !mapped && is_categorical(own[[1]]$variables[[1]]$value)) {
    return(own[[1]])
  }
  found <- read(rlang::quo_set_expr(group, group_call(parts)))
  names(found$variables) <- group_key(shown, within, length(parts), mapped)
  replace(found, "shown", shown)
}

# The key of areas starts so.
area_mark <- "(area)"

# The key of a group of so many `parts`, which may lie `within` a factor.
group_key <- function(shown, within, parts, mapped) {
  if (mapped && !is.null(within)) {
    fail(
      "type", "The {.arg by} of areas must be a number.",
      i = "For a map in one level of a factor, give {.code by = as.numeric(f == \"level\")}."
    )
  }
  key <- paste(c(shown, if (!is.null(within)) rlang::as_label(within)), collapse = ":")
  if (mapped) paste0(area_mark, key) else if (parts == 1) paste0("factor(", key, ")") else key
}

# Each row's `level` in a group, which is 1 where it is new. Any `unseen` numbers the new ones.
group_codes <- function(key, frame, blueprint) {
  value <- frame$columns[[key]]
  level <- level_codes(value, blueprint$levels[[key]])
  if (!anyNA(level)) {
    return(list(level = level))
  }
  new <- is.na(level)
  list(
    level = replace(level, new, 1L),
    unseen = replace(integer(frame$n), new, match(value[new], unique(value[new])))
  )
}

# Which phi terms are random: the effects of a group, and the curves `by` such a group. Areas
# are all there are, and so are reported as a curve is.
is_random <- function(blueprint) {
  areas <- with_trait(blueprint$terms, "areas")
  effects <- with_trait(blueprint$terms, "random") & !areas
  if (!any(effects)) {
    return(effects)
  }
  grouping <- function(term) {
    if (!is.null(term$by)) list(raw_names(blueprint, term$by), length(blueprint$levels[[term$by]]))
  }
  groupings <- lapply(blueprint$terms, grouping)
  !areas & groupings %in% groupings[effects]
}
