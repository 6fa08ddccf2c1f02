# Installs the package, and what it needs, with no root and nothing but base R. No other package is
# loaded here, so one that is too old can still be replaced for the script that sources this file.
#
# Everything goes into ./.library. BASISREG_LIBRARY names another place for the dependencies.

#' Put a library first for this process and its children
#' @param path (string) The library, which is created if need be.
#' @return Its absolute path.
use_library <- function(path) {
  dir.create(path, showWarnings = FALSE, recursive = TRUE)
  path <- normalizePath(path)
  .libPaths(c(path, .libPaths()))
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  path
}

#' Compile on every core and without debugging symbols, unless the user has settings of their own
use_quick_builds <- function() {
  cores <- max(parallel::detectCores(), 1, na.rm = TRUE)
  # Each compiler can take a gigabyte.
  cores <- min(cores, 4)
  if (!nzchar(Sys.getenv("MAKEFLAGS"))) Sys.setenv(MAKEFLAGS = paste0("-j", cores))
  options(Ncpus = getOption("Ncpus", cores))
  if (length(tools::makevars_user()) == 0) {
    path <- tempfile("Makevars")
    writeLines(paste0(c("C", "CXX", "CXX11", "CXX14", "CXX17", "CXX20"), "FLAGS += -g0"), path)
    Sys.setenv(R_MAKEVARS_USER = path)
  }
}

#' The packages that some fields of a DESCRIPTION ask for
#' @param fields (character) The text of the fields; `NA` for an absent one.
#' @return The least version of each package, named by the package.
requirements <- function(fields) {
  entries <- gsub("[[:space:]]", "", unlist(strsplit(fields[!is.na(fields)], ",")))
  least <- ifelse(grepl(">", entries), sub(".*>=?(.*)\\)", "\\1", entries), "0.0")
  names(least) <- sub("\\(.*", "", entries)
  least[!names(least) %in% c("R", "")]
}

#' The packages to install so that some requirements hold, and theirs in turn
#' @param wanted (named character) From `requirements()`.
#' @param available (character matrix) From `available.packages()`. It is evaluated only if
#'   something is missing, so a complete library needs no network.
#' @return Their names. Those that the repositories cannot supply are in the attribute `lacking`.
missing_packages <- function(wanted, available) {
  installed <- utils::installed.packages(noCache = TRUE)
  meets <- function(table, name, least) {
    name %in% rownames(table) && package_version(table[name, "Version"]) >= least
  }
  needed <- lacking <- seen <- character()
  while (length(wanted) > 0) {
    name <- names(wanted)[[1]]
    least <- wanted[[1]]
    wanted <- wanted[-1]
    if (!name %in% needed && meets(installed, name, least)) {
      imports <- if (!name %in% seen) requirements(installed[name, c("Depends", "Imports")])
      wanted <- c(wanted, imports)
      seen <- c(seen, name)
    } else if (!meets(available, name, least)) {
      lacking <- union(lacking, name)
    } else if (!name %in% needed) {
      needed <- c(needed, name)
      wanted <- c(wanted, requirements(available[name, c("Depends", "Imports", "LinkingTo")]))
    }
  }
  structure(needed, lacking = lacking)
}

#' What the user's repositories offer to this version of R
repository_index <- function() {
  repos <- getOption("repos")
  if (length(repos) == 0 || "@CRAN@" %in% repos) utils::chooseCRANmirror(graphics = FALSE, ind = 1)
  utils::available.packages()
}

#' Install what is missing or too old
#' @param required (character) Packages that the caller needs, beyond those the package imports,
#'   written as in a DESCRIPTION.
#' @param suggested (flag) Try the suggested packages too? One that cannot be had is passed over.
install_dependencies <- function(required = character(), suggested = FALSE) {
  use_quick_builds()
  options(timeout = max(600, getOption("timeout")))
  # fs, which testthat needs, otherwise wants a system library that only root can install.
  Sys.setenv(USE_BUNDLED_LIBUV = "1")
  lib <- use_library(Sys.getenv("BASISREG_LIBRARY", ".library"))
  fields <- read.dcf("DESCRIPTION", c("Imports", "LinkingTo", "Suggests"))[1, ]
  index <- NULL
  available <- function() {
    if (is.null(index)) index <<- repository_index()
    index
  }
  provide <- function(wanted) {
    needed <- missing_packages(wanted, available())
    if (length(needed) > 0 && length(attr(needed, "lacking")) == 0) {
      message("Installing into ", lib, ": ", toString(needed))
      utils::install.packages(c(needed), lib, dependencies = FALSE)
      needed <- missing_packages(wanted, available())
    }
    if (length(attr(needed, "lacking")) > 0) attr(needed, "lacking") else c(needed)
  }
  optional <- requirements(fields[["Suggests"]])
  failed <- provide(requirements(c(fields[c("Imports", "LinkingTo")], required)))
  if (length(failed) > 0) {
    stop("Could not install ", toString(failed), " for ", R.version.string, ".", call. = FALSE)
  }
  for (name in if (suggested) names(optional)) {
    failed <- provide(optional[name])
    if (length(failed) > 0) message("Going on without ", name, ", for want of ", toString(failed))
  }
}

#' Install the package from a copy, so that the checkout gains no object files
#' @param lib (string) The library.
#' @param flags (character) More arguments for `R CMD INSTALL`.
install_package <- function(lib = ".library", flags = character()) {
  copy <- file.path(tempfile(), "basisreg")
  dir.create(copy, recursive = TRUE)
  parts <- c("DESCRIPTION", "NAMESPACE", "R", "data", "inst", "man", "src")
  file.copy(parts[file.exists(parts)], copy, recursive = TRUE, copy.mode = FALSE)
  unlink(list.files(file.path(copy, "src"), "[.](o|so|dll)$", full.names = TRUE, recursive = TRUE))
  arguments <- c("CMD", "INSTALL", flags, "-l", shQuote(use_library(lib)), shQuote(copy))
  if (system2(file.path(R.home("bin"), "R"), arguments) != 0) {
    stop("Could not install basisreg; see the output above.", call. = FALSE)
  }
}
