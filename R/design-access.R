# How code reads an object. Each use of its name gives a path: the steps that are applied to it, as
# `$ b` and then `[[ 2` in `a$b[[2]]`. An empty path is any other use, which needs the whole object.
#
# A step has an `index` of names or positions, and an `op`. That is one of R's accessors, or
#   column   a column of a matrix or a data frame
#   with     a variable of code that is evaluated in the object
#   name     a column that must exist, but whose values are not read

new_step <- function(op, index) list(op = op, index = index)

# Code that calls one of these may read variables that it does not name.
reflective_functions <- c(
  "UseMethod", "NextMethod", "standardGeneric", "match.call", "sys.call", "substitute",
  "environment", "parent.frame", "eval", "get", "get0", "mget", "exists", "ls"
)

# An index may be computed ahead of its time if it calls only these.
index_functions <- c("c", ":", "-", "(", "$", "[[", "paste", "paste0")

# The paths by which code reads a name. `varying` names have no fixed value in `env`.
read_paths <- function(code, name, env, varying = NULL, path = list(), callers = list()) {
  code <- function_code(code)
  varying <- c(varying, bound_names(code))
  context <- list(name = name, env = env, varying = varying, callers = callers)
  pending <- uses(list(code), path)
  found <- list()
  while (length(pending) > 0) {
    use <- pending[[1]]
    pending <- pending[-1]
    if (identical(use$expr, as.name(name))) found <- c(found, list(use$path))
    if (is.call(use$expr) && any(all.names(use$expr) %in% c(name, "function"))) {
      pending <- c(pending, operand_uses(use$expr, use$path, context))
    }
  }
  unique(found)
}

# Some expressions, each with the path that is applied to its value.
uses <- function(exprs, path = list()) {
  lapply(unname(exprs), function(expr) list(expr = expr, path = path))
}

# The names that code assigns to, or that are arguments of a function in it.
bound_names <- function(code) {
  if (!is.call(code) || !any(all.names(code) %in% c("<-", "<<-", "=", "for", "function"))) {
    return(NULL)
  }
  own <- if (rlang::is_call(code, "function")) names(code[[2]])
  if (rlang::is_call(code, c("<-", "<<-", "=", "for"))) own <- utils::head(all.vars(code[[2]]), 1)
  c(own, unlist(lapply(unclass(code), bound_names)))
}

# The uses that a call makes of its operands, where `path` is applied to its own value.
operand_uses <- function(expr, path, context) {
  expr <- bare_formula(expr)
  operands <- as.list(expr)[-1]
  if (rlang::is_call(expr, "function")) {
    return(if (!context$name %in% names(expr[[2]])) uses(c(as.list(expr[[2]]), operands[2])))
  }
  if (rlang::is_call(expr, c("$", "@"), 2)) {
    field <- as.character(expr[[3]])
    if (identical(expr[[2]], quote(.env))) {
      return(uses(list(as.name(field)), path))
    }
    return(uses(operands[1], c(list(new_step(as.character(expr[[1]]), field)), path)))
  }
  paths <- accessor_paths(expr, path, context)
  if (!is.null(paths)) {
    return(c(lapply(paths, function(path) uses(operands[1], path)[[1]]), uses(operands[-1])))
  }
  get_uses(expr, path, context) %||% argument_uses(expr, context) %||% uses(as.list(expr))
}

# The paths that a call applies to its first operand, or `NULL` if it is no accessor.
accessor_paths <- function(expr, path, context) {
  is_plain <- function(names, n) rlang::is_call(expr, names, n) && is.null(names(expr))
  if (is_plain("(", 1)) {
    list(path)
  } else if (is_plain("nrow", 1)) {
    list(list(new_step("column", character())))
  } else if (is_plain(c("ncol", "dim", "length", "NROW", "NCOL"), 1)) {
    # A position beyond the last reads nothing, and keeps every place.
    list(list(new_step("column", Inf)))
  } else if (is_plain("with", 2) && !any(all.names(expr[[3]]) %in% reflective_functions)) {
    list(list(new_step("with", all.names(expr[[3]]))))
  } else if (is_plain(c("[[", "getElement"), 2)) {
    index <- fixed_index(expr[[3]], context)
    if (length(index) == 1) list(c(list(new_step("[[", index)), path))
  } else if (is_plain("[", 2)) {
    index <- fixed_index(expr[[3]], context)
    if (!is.null(index)) list(list(new_step("[", index)))
  } else if (rlang::is_call(expr, "[")) {
    table_paths(expr[rlang::names2(expr) != "drop"], path, context)
  }
}

# The same for `table[rows, columns]`. A data.table finds the variables of both among its columns.
table_paths <- function(expr, path, context) {
  if (length(expr) != 4 || any(nzchar(names(expr)))) {
    return(NULL)
  }
  if (!rlang::is_missing(expr[[4]])) {
    index <- fixed_index(expr[[4]], context)
    path <- if (!is.null(index)) list(new_step("column", index))
  }
  list(path, list(new_step("column", all.vars(expr[-2]))))
}

# The uses that `get("name", environment)` makes, or `NULL` for another call.
get_uses <- function(expr, path, context) {
  if (rlang::is_call(expr, "get", 2) && all(names(expr) %in% c("", "envir"))) {
    index <- fixed_index(expr[[2]], context)
    if (rlang::is_string(index)) {
      c(uses(list(expr[[2]])), uses(list(expr[[3]]), list(new_step("with", index))))
    }
  }
}

# The names or positions that an index stands for on any data, or `NULL`.
fixed_index <- function(expr, context) {
  called <- setdiff(all.names(expr), all.vars(expr))
  if (!all(called %in% index_functions) || any(all.vars(expr) %in% context$varying)) {
    return(NULL)
  }
  index <- tryCatch(eval(expr, context$env), error = function(error) NULL)
  usable <- !is.object(index) && (is.character(index) || is.numeric(index))
  if (usable && !anyNA(index)) c(index)
}

# A call to a user's function, as that `fun` and its `arguments` by name; else `NULL`.
user_call <- function(expr, env) {
  fun <- if (is.symbol(expr[[1]])) get0(as.character(expr[[1]]), env, "function")
  own <- typeof(fun) == "closure" && !isNamespace(environment(fun))
  if (own && !any(all.names(body(fun)) %in% reflective_functions)) {
    matched <- tryCatch(match.call(fun, expr, envir = baseenv()), error = function(error) NULL)
    if (!is.null(matched)) list(fun = fun, arguments = as.list(matched)[-1])
  }
}

# The uses that a user's function makes of its arguments, or `NULL` for another call.
argument_uses <- function(expr, context) {
  called <- user_call(expr, context$env)
  fun <- called$fun
  unknown <- is.null(fun) || any(all.vars(expr) == "...") || is_among(fun, context$callers)
  if (unknown || as.character(expr[[1]]) %in% context$varying) {
    return(NULL)
  }
  formals <- names(formals(fun))
  found <- Map(function(argument, formal) {
    callers <- c(context$callers, fun)
    paths <- if (formal %in% formals) {
      read_paths(fun, formal, environment(fun), formals, callers = callers)
    }
    # An argument that the function does not name may still be evaluated.
    lapply(if (length(paths) > 0) paths else list(list()), function(path) {
      uses(list(argument), path)[[1]]
    })
  }, called$arguments, rlang::names2(called$arguments))
  c(uses(list(expr[[1]])), unlist(unname(found), recursive = FALSE))
}

# Does a path read only what one of some others does?
is_covered <- function(path, others) {
  starts <- function(other) {
    within <- function(k) {
      index <- path[[k]]$index
      kept <- other[[k]]$index
      if (is.numeric(index)) identical(index, kept) else all(index %in% kept)
    }
    length(other) <= length(path) && all(vapply(seq_along(other), within, NA))
  }
  any(vapply(others, starts, NA))
}
