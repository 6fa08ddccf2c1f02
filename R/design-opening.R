# The chunk that a formula is read against, and the types that the others must share with it.

# The formula is read against at most this many rows.
opening_rows <- 10000

# Open the first chunk in which no column that is `used` is blank. It gives some of its `rows`, its
# `name`, the `read` function, and an environment with the `spare` data that need no second reading.
open_chunks <- function(chunks, read, used) {
  blanks <- function(rows) {
    sum(vapply(rows[names(rows) %in% used | "." %in% used], column_type, "") == "blank")
  }
  job <- list(read = read, spare = new.env(parent = emptyenv()))
  place <- 0
  fuller <- function(best, rows) {
    place <<- place + 1
    better <- !is.null(rows) && blanks(rows) < min(best$blanks, Inf)
    if (better) list(rows = rows, place = place, blanks = blanks(rows)) else best
  }
  best <- reduce_chunks(chunks, job, first_rows, fuller, "opening", function(x) 0 %in% x$blanks)
  check_some_rows(NROW(best$rows))
  if (best$place == place) job$spare$place <- place else job$spare$data <- NULL
  c(job, list(rows = best$rows, name = paste0(best$place, chunk_name(chunks, best$place))))
}

first_rows <- function(data, job) {
  job$spare$data <- data
  take_rows(as.data.frame(data), thin(seq_len(nrow(data)), opening_rows))
}

# The spare data of a job, if they are those of the chunk at a `place`. They serve once.
take_spare <- function(job, place) {
  if (isTRUE(job$spare$place == place)) {
    on.exit(job$spare$data <- NULL)
    job$spare$data
  }
}

# The type of a column as a reader of files may have guessed it.
column_type <- function(value) {
  if (is.logical(value)) {
    return(if (all(is.na(value))) "blank" else "logical")
  }
  if (is_categorical(value)) "text" else if (is.numeric(value)) "numeric" else "of another type"
}

# Refuse a chunk that has text where the opened one has none, or the reverse.
check_chunk_types <- function(data, job) {
  for (name in intersect(names(job$types), names(data))) {
    types <- c(column_type(data[[name]]), job$types[[name]])
    if (sum(types == "text") != 1 || "blank" %in% types) next
    odd <- if (identical(types, c("text", "numeric"))) faulty_text(data[[name]])
    fail(
      "type", "{.var {name}} is {types[[1]]} here, but {types[[2]]} in chunk {job$opened}.",
      x = if (length(odd) > 0) "It holds text such as {.val {odd[[1]]}}.",
      i = "Give {.arg read} its type, as with the {.arg colClasses} of {.fn read.csv}."
    )
  }
}
