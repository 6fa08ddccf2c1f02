# Matrices from the Matrix package. A sparse one is kept as a "dgCMatrix", whose slots are the
# values `x`, their rows `i`, counted from 0, and the start `p` of each column among them.

is_sparse_matrix <- function(value) isS4(value) && inherits(value, "sparseMatrix")

# Any of the package's matrices as that, or as an ordinary matrix if it is dense.
matrix_storage <- function(value) {
  if (is_sparse_matrix(value)) as_sparse_matrix(value) else as.matrix(value)
}

as_sparse_matrix <- function(value) {
  for (class in c("CsparseMatrix", "generalMatrix", "dMatrix")) value <- methods::as(value, class)
  value
}

# Inputs as an ordinary vector or matrix.
as_dense <- function(value) {
  if (!is_sparse_matrix(value)) {
    return(value)
  }
  check_matrix_size(nrow(value), ncol(value), "Only a wide {.fn phi_linear} keeps it sparse.")
  as.matrix(value)
}

# The column of each stored value.
stored_columns <- function(x) rep.int(seq_len(ncol(x)), diff(x@p))

# A sparse matrix with other values in the same places.
with_stored <- function(x, values) {
  x@x <- values
  x@factors <- list()
  x
}

# What stands for a variable where only its missing rows matter.
missing_marks <- function(value) {
  if (!is_sparse_matrix(value)) {
    return(value)
  }
  replace(double(nrow(value)), value@i[is.na(value@x)] + 1, NA)
}
