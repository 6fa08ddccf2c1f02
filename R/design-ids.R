# 64-bit integers that serve as ids. As doubles, long ones would merge, so they become text.

# Doubles hold every whole number below the first, and R prints every digit of those below the next.
exact_whole <- c(stored = 2^53, printed = 1e15)

# Of their arguments, these need only to tell whether two values are the same.
label_functions <- c(
  "factor", "as.factor", "as.character", "interaction", "paste", "paste0", "duplicated", "==", "!=",
  "%in%", "match"
)

is_long <- function(value) {
  inherits(value, "integer64") &&
    any(abs(standard_storage(value)) >= exact_whole[["printed"]], na.rm = TRUE)
}

is_long_id <- function(value, name, code, env) {
  is_long(value) && name %in% all.vars(code) && is_label(name, code, env)
}

# Ids in a storage that keeps them apart.
id_storage <- function(id) {
  if (is_long(id)) bit64::as.character.integer64(id) else standard_storage(id)
}

# Does code use a variable only as a label? With `label`, its own value is used as one.
is_label <- function(name, code, env, label = FALSE, callers = list()) {
  if (!is.call(code) || !name %in% all.vars(code)) {
    return(label || !identical(code, as.name(name)))
  }
  found <- label_operands(bare_formula(code), env, label, callers)
  all(unlist(Map(is_label, name, found$operands, list(env), found$labels, list(callers))))
}

# The `operands` of a call, and which of them it takes as `labels`.
label_operands <- function(code, env, label, callers) {
  operands <- as.list(code)[-1]
  called <- user_call(code, env)
  if (rlang::is_call(code, "phi_random")) {
    operands <- as.list(rlang::call_match(code, phi_random, dots_env = emptyenv()))[-1]
    labels <- names(operands) == "group"
  } else if (!is.null(called) && !is_among(called$fun, callers)) {
    operands <- called$arguments
    body <- body(called$fun)
    labels <- vapply(rlang::names2(operands), function(formal) {
      formal %in% all.vars(body) &&
        is_label(formal, body, environment(called$fun), callers = c(callers, called$fun))
    }, NA)
  } else if (rlang::is_call(code, label_functions)) {
    labels <- !any(vapply(operands, is.numeric, NA))
  } else if (rlang::is_call(code, "|", 2)) {
    labels <- c(FALSE, TRUE)
  } else {
    labels <- label & rlang::is_call(code, c("(", "{", ":", "/"))
  }
  list(operands = operands, labels = labels)
}

# Warn of ids that are too long for the doubles that hold them.
warn_rounded_ids <- function(numbers) {
  long <- numbers[is.finite(numbers) & abs(numbers) >= exact_whole[["stored"]]]
  if (length(long) > 0) {
    caution(
      "levels", "A group has the id {big(long[[1]])}, which is too long to be exact.",
      i = "Different ids may have merged. Read them from the file as text."
    )
  }
}
