# The objects that a formula finds outside the data, kept so that a new fit can find them too.

# A fit keeps a local object of its formula if that has at most this many bytes, plus so many for
# each row. Anything larger is more than a setting or a variable.
kept_bytes <- c(object = 1e5, per_row = 100)

# The environments that held such objects are remembered for this many of the latest.
remembered_homes <- 200

# What `update()` needs of a formula's environment. By name: "global"; "frame", if it is there
# whole; "lost"; or a list of its value, with the `paths` that it serves if it is only a part.
formula_objects <- function(formula, others, opaque, columns, frame) {
  objects <- list()
  codes <- c(list(formula), others)
  for (code in codes) {
    env <- attr(code, ".Environment")
    top <- topenv(env %||% globalenv())
    for (name in without(all.names(code, unique = TRUE), c(columns, names(objects)))) {
      home <- object_home(name, env, top)
      if (is.null(home) || startsWith(name, "..")) next
      objects[[name]] <- formula_object(
        name, home, code, formula, codes[!rlang::names2(codes) %in% opaque], columns, frame
      )
    }
  }
  objects
}

# The element for one name in `code`, with the parts that the codes in `read` need; or `NULL`.
formula_object <- function(name, home, code, formula, read, columns, frame) {
  if (identical(home, globalenv())) {
    return("global")
  }
  value <- local_object(name, home)
  if (!is_used(name, value, code)) {
    return(NULL)
  }
  mark <- rlang::new_weakref(home, bare_formula(formula))
  process$homes <- utils::head(c(mark, process$homes), remembered_homes)
  keep_object(value, object_paths(name, value, read, columns), frame$columns[[name]], frame$n)
}

# The paths by which some formulas and quosures read an object.
object_paths <- function(name, value, codes, columns) {
  if (!has_parts(value)) {
    return(list(list()))
  }
  paths <- lapply(unname(codes), function(code) read_paths(code, name, environment(code), columns))
  unique(unlist(paths, recursive = FALSE))
}

# An object, or its home if it is an argument that cannot be evaluated, and so was not needed.
local_object <- function(name, home) tryCatch(get(name, home), error = function(error) home)

# Does code use an object, and not just its name for a field, an argument or another function?
is_used <- function(name, value, code) {
  if (!name %in% variable_names(code)) {
    return(is.function(value))
  }
  plain <- !any(all.names(code) %in% c("$", "@", "function"))
  plain || length(read_paths(code, name, emptyenv())) > 0
}

# Does an argument pass a whole local table or model to some function, as `1 / fitted(model)` does?
is_opaque <- function(argument, data) {
  expr <- rlang::quo_get_expr(argument)
  env <- rlang::quo_get_env(argument)
  names <- if (is.call(expr)) without(all.vars(expr), c(names(data), "..."))
  passed <- Filter(function(name) {
    value <- if (is_local_object(name, env)) local_object(name, env)
    has_parts(value) && !is.atomic(value) &&
      any(lengths(read_paths(expr, name, env, names(data))) == 0)
  }, names)
  # Code that also reads the data's columns must be evaluated again on other data.
  is_data <- function(name) identical(local_object(name, env), data)
  length(passed) > 0 && (!any(all.vars(expr) %in% names(data)) || any(vapply(passed, is_data, NA)))
}

# One element of the result of `formula_objects()`, for a local object.
keep_object <- function(value, paths, column, n) {
  whole <- any(lengths(paths) == 0)
  if (whole && !is.null(column) && identical(value, column)) {
    return("frame")
  }
  part <- if (length(paths) > 0) used_part(value, paths)
  unread <- is.environment(value) && identical(part, value)
  if (unread || utils::object.size(part) > sum(kept_bytes * c(1, n))) {
    return("lost")
  }
  c(list(freeze_value(part)), if (!whole) list(paths = paths))
}

is_partial <- function(object) is.list(object) && !is.null(object[["paths"]])

# The object that an environment sees, if a fit's part of that name is a part of it; else `NULL`.
whole_object <- function(name, object, env) {
  value <- if (!is.null(object_home(name, env))) local_object(name, env)
  same <- length(object$paths) == 0 ||
    nearly_equal(freeze_value(used_part(value, object$paths)), object[[1]])
  if (same) value
}

# The paths by which a call reads a name, where it reads its data by `data_paths`.
call_paths <- function(call, name, env, data_paths) {
  data <- lapply(data_paths, function(path) read_paths(call[["data"]], name, env, path = path))
  call$data <- NULL
  c(read_paths(call, name, env), unlist(data, recursive = FALSE))
}

# Is a name found in a function's frame or the like, and not in the workspace or a package?
is_local_object <- function(name, env) {
  home <- object_home(name, env)
  !is.null(home) && !identical(home, globalenv())
}

# The user's environment in which a name is found; `NULL` if it is a package's, or nowhere.
object_home <- function(name, env, top = topenv(env %||% globalenv())) {
  while (!is.null(env) && !identical(env, top) && !identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    env <- parent.env(env)
  }
  if (identical(top, globalenv()) && exists(name, top, inherits = FALSE)) top
}

# A formula as a call with no attributes.
bare_formula <- function(formula) `attributes<-`(formula, NULL)

# An environment in which a fit's formula finds its own objects.
formula_environment <- function(fit, env, except = NULL, call = NULL) {
  blueprint <- fit$blueprints$mean
  kept <- blueprint$objects[setdiff(names(blueprint$objects), except)]
  objects <- Map(function(...) hidden_object(..., blueprint$formula, env), names(kept), kept)
  objects <- objects[lengths(objects) > 0]
  if (length(objects) == 0) {
    return(env)
  }
  scope <- new.env(parent = env)
  for (name in names(objects)) {
    object <- objects[[name]]
    if (identical(object, "lost")) {
      rlang::env_bind_lazy(scope, !!name := refuse_lost(!!name, "was too large to keep in the fit"))
    } else {
      scope[[name]] <- if (is.list(object)) object[[1]] else fit$frame$columns[[name]]
    }
  }
  for (name in if (!is.null(call)) names(Filter(is_partial, objects))) {
    complete_object(name, objects[[name]], scope, call)
  }
  scope
}

# Where a call needs more of an object than the fit kept, bind the whole in place of that part.
complete_object <- function(name, object, scope, call) {
  needed <- call_paths(call, name, scope, list(named_columns(call)))
  if (all(vapply(needed, is_covered, NA, object$paths))) {
    return(invisible())
  }
  scope[[name]] <- whole_object(name, object, parent.env(scope))
  if (is.null(scope[[name]])) refuse_lost(name, "is in the fit only as far as the fit used it")
}

# A formula's object as it was kept; `NULL` if an environment sees it in its first home.
hidden_object <- function(name, object, formula, env) {
  home <- object_home(name, env)
  if (identical(object, "global")) {
    hidden <- !identical(home, globalenv()) && exists(name, globalenv(), inherits = FALSE)
    return(if (hidden) list(globalenv()[[name]]))
  }
  same <- vapply(process$homes, function(mark) {
    identical(rlang::wref_value(mark), formula) && identical(rlang::wref_key(mark), home)
  }, NA)
  if (!any(same)) object
}

# Refuse to use an object that a fit did not keep.
refuse_lost <- function(name, reason) {
  fail(
    "variable", "The formula's {.var {name}} {reason}.",
    i = "Fit the new model where it can be seen."
  )
}
