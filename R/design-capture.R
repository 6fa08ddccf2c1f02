# What a user's code takes from outside itself, and copies of that for a fit to keep.

# These functions of base R evaluate their arguments as usual, and work on bare vectors element by
# element. Code made of them needs neither analysis nor trials.
elementwise_functions <- c(
  "(", "+", "-", "*", "/", "^", "I", "abs", "sqrt", "exp", "log", "log1p", "log2", "log10", "sin",
  "cos"
)

# Is code made only of names, single values and calls to `elementwise_functions`?
is_elementwise <- function(code) {
  if (is.symbol(code)) {
    return(!startsWith(as.character(code), ".."))
  }
  if (!is.call(code)) {
    return(is.atomic(code) && length(code) == 1)
  }
  known <- is.symbol(code[[1]]) && any(as.character(code[[1]]) == elementwise_functions)
  for (i in seq_along(code)[-1]) known <- known && is_elementwise(code[[i]])
  known
}

# The objects that code finds outside itself, apart from those of base R.
free_objects <- function(code, env) {
  names <- free_names(code)
  found <- list()
  modes <- rep(c("any", "function"), lengths(names))
  names <- c(names$variables, names$functions)
  for (i in seq_along(names)) {
    name <- names[[i]]
    value <- found[[name]] %||% get0(name, env, modes[[i]])
    if (!is.null(value) && !identical(value, baseenv()[[name]])) found[[name]] <- value
  }
  found
}

# The names of the `variables` and `functions` that code does not define itself.
free_names <- function(code) {
  if (is_elementwise(code)) {
    variables <- all.vars(code)
    functions <- elementwise_functions[match(elementwise_functions, all.names(code), 0L) > 0L]
    if (length(variables) > 1) variables <- sort(variables)
    return(list(variables = variables, functions = functions))
  }
  names <- suppressWarnings(globals::findGlobals(code, baseenv(), dotdotdot = "ignore"))
  names <- union(names, read_first(code))
  variables <- intersect(names, variable_names(function_code(code)))
  list(variables = sort(variables), functions = sort(setdiff(names, variables)))
}

# A function's defaults and body as one call; other code as it is.
function_code <- function(code) {
  if (is.function(code)) as.call(c(quote(list), unname(formals(code)), list(body(code)))) else code
}

# As all.vars(), but with those that hold a function that is called, as `a` does in `a$f(x)`.
variable_names <- function(code) {
  if (!is.call(code) || !any(all.names(code) %in% c("$", "[[", "@"))) {
    return(all.vars(code))
  }
  parts <- as.list(bare_formula(code))
  unique(unlist(lapply(if (is.symbol(parts[[1]])) parts[-1] else parts, variable_names)))
}

# The variables that code assigns to, but may read before that, as `k <- 2 * k` does.
read_first <- function(code) {
  read <- assigned <- character()
  # Gives the names that are certainly set after an expression, from those that are before it.
  walk <- function(expr, set) {
    if (is.symbol(expr) && !as.character(expr) %in% set) read <<- c(read, as.character(expr))
    if (!is.call(expr)) {
      return(set)
    }
    parts <- Filter(Negate(rlang::is_missing), as.list(expr)[-1])
    if (rlang::is_call(expr, c("<-", "=", "for"))) {
      set <- walk(parts[[2]], set)
      if (is.call(parts[[1]])) walk(parts[[1]], set)
      assigned <<- c(assigned, utils::head(all.vars(parts[[1]]), 1))
      set <- c(set, utils::head(all.vars(parts[[1]]), 1))
      parts <- parts[-(1:2)]
    }
    if (rlang::is_call(expr, "function")) {
      walk(expr[[3]], c(set, names(expr[[2]])))
    } else if (rlang::is_call(expr, "{")) {
      for (part in parts) set <- walk(part, set)
    } else {
      for (part in parts) walk(part, set)
    }
    set
  }
  if (is.function(code)) walk(body(code), names(formals(code))) else walk(code, character())
  intersect(read, assigned)
}

# A copy of an object in which no function, formula or environment holds more than it uses.
freeze_value <- function(value, pending = list2env(list(from = list(), to = list()))) {
  if (is.atomic(value) && is.null(attributes(value))) {
    return(cpp_copy(value))
  }
  if (has_own_scope(value)) {
    return(freeze_scoped(value, pending))
  }
  if (is.call(value)) {
    return(freeze_code(value, pending))
  }
  value <- if (typeof(value) == "list" && !is.data.frame(value)) {
    `attributes<-`(lapply(unclass(value), freeze_value, pending), attributes(value))
  } else {
    own_copy(value)
  }
  terms <- attr(value, "terms", exact = TRUE)
  if (!is.null(terms)) attr(value, "terms") <- freeze_value(terms, pending)
  value
}

# Is an object a user's function, or a formula or environment that would be saved with its contents?
has_own_scope <- function(value) {
  is_local <- function(env) {
    is.environment(env) && !identical(env, emptyenv()) && !identical(env, topenv(env))
  }
  switch(typeof(value),
    closure = !isNamespace(environment(value)),
    language = is_local(environment(value)),
    environment = is_local(value),
    FALSE
  )
}

# A copy of such an object, with an environment of its own.
freeze_scoped <- function(value, pending) {
  seen <- Position(function(other) identical(other, value), pending$from)
  if (!is.na(seen)) {
    return(pending$to[[seen]])
  }
  if (is.environment(value)) {
    alone <- identical(parent.env(value), emptyenv())
    copy <- scope <- new.env(parent = if (alone) emptyenv() else baseenv())
    attributes(copy) <- attributes(value)
    used <- as.list.environment(value, all.names = TRUE)
  } else {
    # A function made by a package keeps that package's namespace, which is saved by name.
    env <- environment(value)
    home <- topenv(env)
    scope <- new.env(parent = if (isNamespace(home) || is.call(value)) home else baseenv())
    copy <- if (is.call(value)) freeze_code(value, pending) else rlang::zap_srcref(value)
    environment(copy) <- scope
    used <- scoped_objects(value, env)
    # What that namespace has is found there again. A copy of a C routine would not reopen.
    is_home <- function(name) isNamespace(home) && identical(used[[name]], home[[name]])
    used <- used[!vapply(names(used), is_home, NA)]
  }
  pending$from <- c(pending$from, list(value))
  pending$to <- c(pending$to, list(copy))
  list2env(lapply(used, freeze_value, pending), scope)
  copy
}

# What a function uses from outside itself, or a formula from outside the workspace and packages.
scoped_objects <- function(value, env) {
  if (is.function(value)) {
    return(used_parts(free_objects(value, env), value, env, names(formals(value))))
  }
  code <- as.call(c(quote(list), as.list(bare_formula(value))[-1]))
  used <- free_objects(code, env)
  local <- vapply(names(used), is_local_object, NA, env)
  used_parts(used[local], code, env)
}

# Code without its source text, in which any function or formula that was spliced in is frozen.
freeze_code <- function(code, ...) {
  kept <- attributes(code)
  bare <- bare_formula(code)
  if (!cpp_is_bare(bare)) {
    bare <- rlang::zap_srcref(bare)
    for (i in seq_along(bare)) {
      if (is.call(bare[[i]]) || is.function(bare[[i]])) bare[[i]] <- freeze_value(bare[[i]], ...)
    }
  }
  attributes(bare) <- kept[match(names(kept), c("srcref", "srcfile", "wholeSrcref"), 0L) == 0L]
  bare
}

# A value in memory of its own, since data.table changes the columns of any data frame in place.
own_copy <- function(value) {
  if (is.list(value) && is.data.frame(value)) value <- structure(value, .internal.selfref = NULL)
  cpp_copy(value)
}
