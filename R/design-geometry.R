# Data from the sf package. Their geometry is no variable, unless a formula names it. A training
# frame keeps it as its `geometry`, for augment().

# The names of the columns that `.` may stand for.
dot_names <- function(data) {
  if (is.data.frame(data)) names(data)[!vapply(data, inherits, NA, "sfc")] else names(data)
}

# The geometry of some data, as a list of one named column; or `NULL` if they have none.
data_geometry <- function(data) {
  if (inherits(data, "sf") && requireNamespace("sf", quietly = TRUE)) {
    as.list(data)[attr(data, "sf_column")]
  }
}
