# A call's `blueprints` (`mean`, and the parts that are not constant), `frame` and count of `folds`.
# Any `sums` stand for its additive terms, in place of those that these rows would give.
read_model <- function(formula, parts, data, extras, na_action, correlation = NULL,
                       env = parent.frame(2), sums = NULL) {
  formula <- if (!missing(formula)) as_formula(formula, env)
  parts <- lapply(parts, as_formula, env)
  check_formulas(formula, parts)
  data <- check_data(data, "data")
  values <- extras <- unclass(extras)
  opaque <- NULL
  for (name in names(extras)) {
    value <- rlang::quo_get_expr(extras[[name]])
    extras[[name]] <- if (is.language(value)) resolve_argument(extras[[name]])
    if (is.language(value)) {
      value <- evaluate_argument(extras[[name]], name, data)
      if (is_opaque(extras[[name]], data)) opaque <- c(opaque, name)
    }
    values[name] <- list(value)
  }
  read <- read_formulas(formula, parts, correlation, data, reserved_names(extras), sums)
  arguments <- if (length(opaque) > 0) own_copy(values[opaque])
  count <- if (length(values$folds) == 1) check_count(values$folds, "folds", 2)
  if (!is.null(count)) values$folds <- NULL
  frame <- training_frame(read$columns, read$keys, data, values, na_action)
  if (is.null(sums) && length(additive_terms(read$blueprints)) > 0) {
    sums <- frame_sums(read$blueprints, frame)
    read <- read_formulas(formula, parts, correlation, data, reserved_names(extras), sums)
    frame <- training_frame(read$columns, read$keys, data, values, na_action)
  }
  # To pick rows is to copy them.
  if (all(is.null(values$subset), is.null(frame$incomplete))) frame <- own_frame(frame)
  others <- c(extras, parts, correlation)
  objects <- formula_objects(formula, others, opaque, names(data), frame)
  if (length(objects) > 0) read$blueprints$mean$objects <- objects
  read$blueprints$mean$arguments <- arguments
  read$blueprints$mean <- with_zero(read$blueprints$mean, read$blueprints$zero)
  read$blueprints$zero <- NULL
  list(blueprints = read$blueprints, folds = count, frame = frame)
}

# The `blueprints` of a call's formulas, their `columns`, and the `keys` that must not be missing.
read_formulas <- function(formula, parts, correlation, data, reserved, sums) {
  mean <- read_formula(formula, data, reserved, sums)
  blueprints <- list(mean = mean$blueprint)
  columns <- mean$columns
  keys <- mean$blueprint$keys
  for (name in names(parts)) {
    if (identical(parts[[name]][[2]], 1) && name != "zero") next
    predictors <- data[setdiff(names(data), all.vars(formula[[2]]))]
    part <- read_formula(parts[[name]], predictors, reserved, sums)
    if (attr(part$blueprint$plain, "intercept") == 0) {
      fail("formula", "{.arg {name}} needs an intercept.", i = "Remove {.code - 1} or {.code 0 +}.")
    }
    blueprints[[name]] <- part$blueprint
    columns <- first_by_name(c(columns, part$columns))
    check_lengths(columns)
    keys <- union(keys, part$blueprint$keys)
  }
  if (!is.null(correlation)) {
    serial <- read_correlation(correlation, data, NROW(columns[[1]]))
    blueprints$mean$timing <- serial$timing
    columns <- c(columns, serial$columns)
    keys <- c(keys, names(serial$columns))
  }
  # A raw variable that has columns, as `d` is in `d$x`, keeps only those that some variable reads.
  for (name in without(names(columns), keys)) {
    if (!is_table(columns[[name]])) next
    code <- variable_code(do.call(c, lapply(blueprints, `[[`, "variables")))
    columns[name] <- used_parts(columns[name], code, environment(formula), names(columns))
    blueprints <- lapply(blueprints, with_prototype, name, columns[[name]])
  }
  list(blueprints = blueprints, columns = columns, keys = keys)
}

# A blueprint with the form of one raw variable renewed, if it has that variable.
with_prototype <- function(blueprint, name, value) {
  if (name %in% names(blueprint$prototypes)) blueprint$prototypes[[name]] <- prototype(value)
  blueprint
}

# An argument whose variables are named directly.
resolve_argument <- function(argument) {
  expr <- rlang::quo_get_expr(argument)
  rlang::quo_set_expr(argument, resolve_names(expr, rlang::quo_get_env(argument)))
}

# The variables of the weights and folds, which `.` in a term does not stand for.
reserved_names <- function(extras) unlist(lapply(extras[names(extras) != "subset"], all.vars))

# Refuse formulas of the wrong shape.
check_formulas <- function(formula, parts) {
  if (!inherits(formula, "formula") || length(unclass(formula)) != 3) {
    fail("formula", "{.arg formula} needs a response and terms, as {.code y ~ phi_gauss(x)} has.")
  }
  for (name in names(parts)) {
    if (!inherits(parts[[name]], "formula") || length(parts[[name]]) != 2) {
      fail("formula", "{.arg {name}} must be a one-sided formula, such as {.code ~ phi_smooth(x)}.")
    }
  }
}

# Evaluate an argument in the data, then where the caller wrote it.
evaluate_argument <- function(argument, name, data) {
  expr <- rlang::quo_get_expr(argument)
  if (!is.language(expr)) {
    return(expr)
  }
  used <- as.list(data)[nzchar(names(data)) & !duplicated(names(data))]
  env <- rlang::quo_get_env(argument)
  code <- if (name == "folds") call("factor", expr) else expr
  for (column in intersect(all.vars(expr), names(used))) {
    if (!is_long_id(used[[column]], column, code, env)) {
      used[column] <- list(standard_storage(used[[column]]))
    }
  }
  argument <- rlang::quo_set_expr(argument, with_durations(expr, used, env))
  explain_errors(rlang::eval_tidy(argument, used), "argument", "{.arg {name}} cannot be evaluated.")
}

# A call with no environment in it, however `do.call()` may have built it.
bare_call <- function(call, name) {
  head <- call[[1]]
  if (!is.language(head) || !any(all.names(head) == name)) {
    call[[1]] <- call("::", quote(basisreg), as.name(name))
  }
  for (i in if (!cpp_is_bare(call)) seq_along(call)) {
    if (inherits(call[[i]], "formula")) call[[i]] <- bare_formula(call[[i]])
    if (inherits(call[[i]], "family")) call[[i]] <- family_call(call[[i]])
    if (is.function(call[[i]]) || is.call(call[[i]])) call[[i]] <- freeze_value(call[[i]])
  }
  call
}

# A fit with its call, and with what the call's other arguments read of the objects that it keeps.
with_call <- function(fit, call, name, env = parent.frame(2)) {
  delayedAssign("paths", data_paths(fit, call, env))
  # do.call() writes the data themselves into the call.
  if (has_parts(call[["data"]])) call$data <- used_columns(call$data, paths)
  if (is.list(call[["chunks"]]) && is.null(call[["read"]])) {
    call$chunks <- lapply(call$chunks, used_columns, paths)
  }
  fit$call <- call <- bare_call(call, name)
  objects <- fit$blueprints$mean$objects
  for (object in names(objects)) {
    whole <- if (is_partial(objects[[object]])) whole_object(object, objects[[object]], env)
    if (is.null(whole)) next
    more <- Filter(length, call_paths(call, object, env, paths))
    fit$blueprints$mean$objects[[object]] <-
      keep_object(whole, unique(c(objects[[object]]$paths, more)), NULL, fit$frame$n)
  }
  fit
}

# The paths by which a fit's call reads its data.
data_paths <- function(fit, call, env) {
  call$formula <- fit$blueprints$mean$formula
  extras <- resolve_names(row_arguments(call, c("formula", "sigma", "skew", "zero")), env)
  used <- c(unlist(lapply(fit$blueprints, function(part) names(part$prototypes))), all.vars(extras))
  list(list(new_step("with", unname(used))), named_columns(call))
}

# The path to the columns that a call names.
named_columns <- function(call) list(new_step("name", all.vars(row_arguments(call))))

# A call with only those arguments that are evaluated in the data.
row_arguments <- function(call, except = NULL) {
  names <- c("formula", "weights", "subset", "folds", "sigma", "skew", "zero", "correlation")
  arguments <- as.list(call)[names(call) %in% setdiff(names, except)]
  as.call(c(quote(list), Filter(is.language, arguments)))
}

# A copy of some data with only what some paths read.
used_columns <- function(data, paths) freeze_value(used_part(as_columns(data, "data"), paths))
