# The value of `name` after a chunk of vignette("extending") has run outside the namespace.
from_vignette <- function(chunk, name) {
  paths <- c(
    testthat::test_path("..", "..", "vignettes", "extending.Rmd"),
    system.file("doc", "extending.Rmd", package = "basisreg")
  )
  testthat::skip_if(!any(file.exists(paths)), "The vignette is not at hand")
  lines <- readLines(paths[file.exists(paths)][[1]])
  lines <- lines[-seq_len(match(paste0("```{r ", chunk, "}"), lines))]
  outside <- new.env(parent = as.environment("package:basisreg"))
  eval(parse(text = lines[seq_len(match("```", lines) - 1)]), outside)
  outside[[name]]
}

# Registers methods, named after their generics, and returns a constructor that gives `settings`.
define_term <- function(class, ..., settings = list()) {
  methods <- list(...)
  for (generic in names(methods)) {
    registerS3method(generic, class, methods[[generic]], asNamespace("basisreg"))
  }
  function(..., by = NULL, given = list()) {
    settings[names(given)] <- given
    new_phi(class, ..., by = {{ by }}, settings = settings)
  }
}

# Gaussians at fixed centres.
bumps <- function(x, width, centers = seq(0, 1, by = 0.125)) {
  exp(-outer(as.vector(x), centers, "-")^2 / (2 * width^2))
}
