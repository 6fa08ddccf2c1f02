# The objects that a formula finds outside the data, kept so that a new fit can find them too.

# A fit keeps a local object of its formula if that has at most this many bytes, plus so many for
# each row. Anything larger is more than a setting or a variable.
kept_bytes <- c(object = 1e5, per_row = 100)

# The environments that held such objects are remembered for this many of the latest.
remembered_homes <- 200

#' What `update()` needs of a formula's environment, which a fit does not keep
#' @param formula (formula) The model.
#' @param others (list) The other formulas and quosures of its call.
#' @param columns (character) The names in the data.
#' @param frame (list) The training frame.
#' @return By name: `"global"`; `"frame"`, if it is there whole; `"lost"`; or a list of its value.
#' @noRd
formula_objects <- function(formula, others, columns, frame) {
  objects <- list()
  for (code in c(list(formula), Filter(is.call, others))) {
    names <- all.names(code, unique = TRUE)
    for (name in setdiff(names[!startsWith(names, "..")], c(columns, names(objects)))) {
      home <- object_home(name, environment(code))
      if (identical(home, globalenv())) {
        objects[[name]] <- "global"
      } else if (!is.null(home)) {
        mark <- rlang::new_weakref(home, bare_formula(formula))
        process$homes <- utils::head(c(mark, process$homes), remembered_homes)
        # An argument that cannot be evaluated was not needed.
        value <- tryCatch(get(name, home), error = function(error) home)
        objects[[name]] <- keep_object(value, frame$columns[[name]], frame$n)
      }
    }
  }
  if (length(objects) > 0) objects
}

#' One element of the result of `formula_objects()`, for a local object
#' @param value (any) The object.
#' @param column (any) The frame's column of that name.
#' @param n (number) The frame's rows.
#' @noRd
keep_object <- function(value, column, n) {
  if (!is.null(column) && identical(value, column)) {
    return("frame")
  }
  if (is.environment(value) || utils::object.size(value) > sum(kept_bytes * c(1, n))) {
    return("lost")
  }
  list(freeze_value(value))
}

#' The user's environment in which a name is found; `NULL` if it is a package's, or nowhere
#' @param name (string) The name.
#' @param env (environment or `NULL`) Where to start.
#' @noRd
object_home <- function(name, env) {
  top <- topenv(env %||% globalenv())
  while (!is.null(env) && !identical(env, top) && !identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    env <- parent.env(env)
  }
  if (identical(top, globalenv()) && exists(name, top, inherits = FALSE)) top
}

#' A formula as a call with no attributes
#' @inheritParams formula_objects
#' @noRd
bare_formula <- function(formula) `attributes<-`(formula, NULL)

#' An environment in which a fit's formula finds its own objects
#' @param fit (`basisreg` or `localreg`) A fit.
#' @param env (environment) Where all else is found. An object that it still sees in its first home
#'   is taken from there, as `lm()` would.
#' @param except (character) Names that are taken from there anyway.
#' @noRd
formula_environment <- function(fit, env, except = NULL) {
  blueprint <- fit$blueprints$mean
  kept <- blueprint$objects[setdiff(names(blueprint$objects), except)]
  objects <- Map(function(...) hidden_object(..., blueprint$formula, env), names(kept), kept)
  objects <- objects[lengths(objects) > 0]
  if (length(objects) == 0) {
    return(env)
  }
  env <- new.env(parent = env)
  for (name in names(objects)) {
    object <- objects[[name]]
    if (identical(object, "lost")) {
      rlang::env_bind_lazy(env, !!name := refuse_lost(!!name))
    } else {
      env[[name]] <- if (is.list(object)) object[[1]] else fit$frame$columns[[name]]
    }
  }
  env
}

#' A formula's object as it was kept; `NULL` if an environment sees it in its first home
#' @param name (string) Its name.
#' @param object (string or list) From `formula_objects()`.
#' @param formula (language) The fit's.
#' @param env (environment) The environment.
#' @noRd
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

#' Refuse to use an object that a fit did not keep
#' @param name (string) Its name.
#' @noRd
refuse_lost <- function(name) {
  fail(
    "variable", "The formula's {.var {name}} was too large to keep in the fit.",
    i = "Fit the new model where it can be seen."
  )
}
