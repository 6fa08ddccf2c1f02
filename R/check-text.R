# Text where numbers, dates or times were meant.

# The distinct values of some text that keep it from being numbers. Blanks and "NA" are missing.
faulty_text <- function(value) {
  text <- iconv(enc2utf8(unique(as.character(value))), "UTF-8", "UTF-8", "byte")
  numbers <- suppressWarnings(as.double(text))
  text[is.na(numbers) & !is.nan(numbers) & !trimws(text) %in% c("", "NA", NA)]
}

# Refuse text where numbers are needed.
refuse_text <- function(value, name) {
  faulty <- faulty_text(value)
  odd <- faulty[1]
  if (is.na(odd)) {
    fail(
      "type", "{.var {name}} must hold numbers, but they are stored as text or as a factor.",
      i = "Convert it with {.code as.numeric(as.character())}.",
      i = "If they are codes, make it a {.fn factor}, for a plain term or for {.arg by}."
    )
  }
  hint <- if (grepl("^\\s*[-+]?[0-9.]*,[0-9]", odd)) {
    "If the comma is a decimal mark, read the file with {.code read.csv2()} or {.code dec = \",\"}."
  } else {
    time_conversion(faulty) %||%
      "Convert it to numbers. Categories go in {.arg by}, or in the formula as a factor."
  }
  fail("type", "{.var {name}} must hold numbers, but holds text such as {.val {odd}}.", i = hint)
}

# Dates and clock times as files spell them, in lower case.
printed_time <- local({
  clock <- "[0-9]{1,3}:[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)? ?(?:[ap][.]?m[.]?)?"
  month <- "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
  day <- "[0-3]?[0-9](?:st|nd|rd|th)?"
  year <- "(?:[12][0-9])?[0-9]{2}"
  dates <- c(
    "[12][0-9]{3}[-/.][01]?[0-9][-/.][0-3]?[0-9]", paste0(day, "[-/.] ?", day, "[-/.] ?", year),
    "[12][0-9]{3}[-/](?:0?[1-9]|1[0-2])", "(?:0?[1-9]|1[0-2])[-/][12][0-9]{3}",
    "[12][0-9]{3}[- ]?(?:q[1-4]|w[0-5][0-9]|m[01]?[0-9])",
    paste0(day, "[-/. ]*", month, "(?:[-/, ]*", year, ")?"),
    paste0(month, "[-/ ]*(?:", day, ",? )?", year),
    paste0("[12][0-9]{3}[-/ ]", month, "(?:[-/ ]", day, ")?")
  )
  date <- paste0("(?:[a-z]{3,9},? )?(?:", paste(dates, collapse = "|"), ")")
  zone <- " ?(?:[a-z]{1,5})? ?(?:[-+][0-9:]{2,5})?"
  forms <- c(date = date, moment = paste0(date, "[t:, ]+", clock, zone), clock = clock)
  stats::setNames(paste0("^\\s*", forms, "\\s*$"), names(forms))
})

time_conversions <- c(
  date = "Convert the dates with {.fn as.Date}, giving their {.arg format}.",
  moment = "Convert the times with {.fn as.POSIXct}, giving their {.arg format}.",
  clock = "Convert the clock times with {.fn as.difftime}, giving their {.arg format}."
)

# How to convert some distinct values, if most of them are dates or times; else `NULL`.
time_conversion <- function(text) {
  text <- thin(text[!text %in% c("", NA)], judged_categories)
  counts <- vapply(printed_time, function(pattern) {
    sum(grepl(pattern, text, ignore.case = TRUE, perl = TRUE, useBytes = TRUE))
  }, 0)
  if (sum(counts) > length(text) / 2) time_conversions[[which.max(counts)]]
}

# So many values, spread over all, show what some text is.
judged_categories <- 200

# Warn of many categories that are dates or times.
warn_times <- function(levels, name) {
  conversion <- if (length(levels) > many_categories) time_conversion(levels)
  if (!is.null(conversion)) {
    example <- levels[[ceiling(length(levels) / 2)]] # nolint: object_usage_linter.
    caution(
      "levels", "{.var {name}} holds text such as {.val {example}}, so each value is a category.",
      i = conversion, i = "If its {length(levels)} values are categories, use {.fn factor}."
    )
  }
}

# More categories than this, most of which read as numbers, are seldom meant.
many_categories <- 20

# Refuse text that is really numbers or dates, where categories would be allowed.
check_categories <- function(levels, value, name, input) {
  like <- function(pattern) grepl(pattern, levels, perl = TRUE, useBytes = TRUE)
  decimal <- function(mark) like(paste0("^\\s*[-+]?[0-9]*", mark, "[0-9]+([eE][-+]?[0-9]+)?\\s*$"))
  numbers <- if (any(grepl(",", levels, fixed = TRUE, useBytes = TRUE))) decimal(",") else FALSE
  # A factor made from numbers has points in its levels, but never commas.
  if (is.character(value) && !are_codes(levels)) {
    many <- length(levels) > many_categories
    numbers <- numbers | decimal("[.]") | (many & like("^\\s*-?[1-9][0-9]*\\s*$"))
  }
  dates <- input && is.character(value) && !is.null(time_conversion(levels))
  if (dates || sum(numbers) > length(levels) / 2) refuse_text(levels, name)
}

# Are values that mostly read as numbers really codes, as those of diagnoses or products are?
are_codes <- function(levels) {
  like <- function(pattern) grepl(pattern, levels, perl = TRUE, useBytes = TRUE)
  # No measurement starts with a letter or a spare zero, or has two points.
  marked <- like("^(?:[A-Z][0-9]{2}[0-9A-Z.]*|0[0-9][0-9.]*|[0-9]+(?:[.][0-9]+){2,})$")
  # Nor does a program write numbers with spare zeros unless it gives all the same decimals.
  decimals <- nchar(sub("^[^.]*[.]?", "", levels, useBytes = TRUE), "bytes")
  padded <- all(like("^[0-9]+(?:[.][0-9]+)?$")) && any(like("[.][0-9]+0$")) &&
    any(decimals != decimals[[1]])
  any(marked) || padded
}

# Amounts as they are printed: with a currency, a per cent sign or thousands marked. A symbol such
# as the euro's is matched by its bytes, in any encoding.
printed_amount <- local({
  symbol <- "(?:[A-Z]{0,3}[$]|[\\x80-\\xff]{1,3}|USD|EUR|GBP|CHF|JPY)"
  number <- "[0-9][0-9.,' ]*[kKmM]?"
  grouped <- "[0-9]{1,3}(?:[.,' ][0-9]{3})+(?:[.,][0-9]+)?"
  forms <- c(paste0(symbol, " ?-?", number), paste0(number, " ?(?:%|", symbol, ")"), grouped)
  paste0("^\\s*[-+(]?(?:", paste(forms, collapse = "|"), ")[)]?\\s*$")
})

# A number with a unit or a bound. A few of these are categories, such as doses.
qualified_number <- "^\\s*(?:[<>~]=? ?-?[0-9][0-9.,]*|-?[0-9][0-9.,]* ?[A-Za-z/\\x80-\\xff]+)\\s*$"

# Warn of categories that look like amounts.
warn_amounts <- function(levels, value, name) {
  many <- length(levels) > many_categories
  like <- function(pattern) grepl(pattern, levels, perl = TRUE, useBytes = TRUE)
  amounts <- if (many || is.character(value)) like(printed_amount) else FALSE
  if (many) amounts <- amounts | like(qualified_number)
  faulty <- if (sum(amounts) > length(levels) / 2) faulty_text(levels[amounts])
  if (length(faulty) > 0) {
    caution(
      "levels",
      "{.var {name}} holds text such as {.val {faulty[[1]]}}, so each value is a category.",
      i = "If they are amounts, convert them to numbers."
    )
  }
}
