# An even sample of the rows of all chunks. It has a `frame`, the number of `rows` that it stands
# for, and for each of its own a `key` between 0 and 1. It holds the rows of the least keys.

# A fit in chunks holds this many rows, or fewer if they would have more than so many values, which
# is 32 MB. Such a sample shows nearly all the detail that any number of rows would.
held_sizes <- c(rows = 2^18, values = 2^22)

# The most rows of a frame's kind that are held. Tests set fewer.
held_count <- function(frame) {
  width <- sum(vapply(frame$columns, NCOL, 0))
  getOption("basisreg.held") %||%
    max(min(held_sizes[["rows"]], held_sizes[["values"]] %/% width), carrier_rows[[2]])
}

# The sample of one chunk. Its rows take their turns in golden steps.
sample_chunk <- function(frame) {
  n <- frame$n
  step <- round(golden_share * n)
  while (common_divisor(n, step) > 1) step <- step + 1
  turns <- seq_len(min(n, held_count(frame)))
  places <- (turns * step) %% n + 1
  turns <- order(places, method = "radix")
  if (length(turns) < n) frame <- frame_rows(frame, places[turns])
  list(frame = frame, rows = as.double(n), key = (turns - 1) / n)
}

common_divisor <- function(a, b) if (b == 0) a else common_divisor(b, a %% b)

# The sample of some chunks, and of one more.
merge_samples <- function(a, b) {
  # Or else every small chunk would have a row, with a key of 0.
  b$key <- b$key + (golden_share * a$rows) %% 1 / b$rows
  rows <- a$rows + b$rows
  share <- held_count(a$frame) / rows
  a <- thin_sample(a, share)
  b <- thin_sample(b, share)
  list(frame = stack_frames(a$frame, b$frame), rows = rows, key = c(a$key, b$key))
}

# A sample with about a `share` of the rows that it stands for.
thin_sample <- function(sample, share) {
  kept <- which(sample$key < share)
  if (length(kept) < length(sample$key)) {
    sample[c("frame", "key")] <- list(frame_rows(sample$frame, kept), sample$key[kept])
  }
  sample
}
