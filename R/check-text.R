# Text where numbers were meant.

#' The distinct values of some text that keep it from being numbers. Blanks and "NA" are missing.
#' @param value (factor or character) The variable.
#' @noRd
faulty_text <- function(value) {
  text <- iconv(enc2utf8(unique(as.character(value))), "UTF-8", "UTF-8", "byte")
  numbers <- suppressWarnings(as.double(text))
  text[is.na(numbers) & !is.nan(numbers) & !trimws(text) %in% c("", "NA", NA)]
}

#' Refuse text where numbers are needed
#' @param value (factor or character) The variable.
#' @param name (string) Its name.
#' @noRd
refuse_text <- function(value, name) {
  odd <- faulty_text(value)[1]
  if (is.na(odd)) {
    fail(
      "type", "{.var {name}} must hold numbers, but they are stored as text or as a factor.",
      i = "Convert it with {.code as.numeric(as.character())}. Categories go in {.arg by}."
    )
  }
  hint <- if (grepl("^\\s*[-+]?[0-9.]*,[0-9]", odd)) {
    "If the comma is a decimal mark, read the file with {.code read.csv2()} or {.code dec = \",\"}."
  } else if (grepl("^[0-9]+([-/.])[0-9A-Za-z]+\\1[0-9]+", odd)) {
    "If it is a date or a time, convert it with {.fn as.Date} or {.fn as.POSIXct}."
  } else {
    "Convert it to numbers. Categories go in {.arg by}, or in the formula as a factor."
  }
  fail("type", "{.var {name}} must hold numbers, but holds text such as {.val {odd}}.", i = hint)
}

# More categories than this, most of which read as numbers, are seldom meant.
many_categories <- 20

#' Refuse text that is really numbers, where categories would be allowed
#' @param value (any) A variable.
#' @param name (string) Its name.
#' @noRd
check_categories <- function(value, name) {
  if (!is_categorical(value)) {
    return(invisible())
  }
  # A factor made from numbers has points in its levels, but never commas.
  text <- if (is.factor(value)) levels(value) else unique(value)
  mark <- if (is.factor(value)) "," else "[.,]"
  if (is.factor(value) && !any(grepl(",", text, fixed = TRUE, useBytes = TRUE))) {
    return(invisible())
  }
  fractions <- grepl(paste0("^\\s*[-+]?[0-9]*", mark, "[0-9]+([eE][-+]?[0-9]+)?\\s*$"), text)
  many <- !is.factor(value) && length(text) > many_categories
  whole <- many & grepl("^\\s*-?[1-9][0-9]*\\s*$", text)
  if (sum(fractions | whole) > length(text) / 2) refuse_text(text, name)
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

#' Warn of categories that look like amounts
#' @param levels (character) Those that occur.
#' @param value (any) The variable.
#' @param name (string) Its name.
#' @noRd
warn_amounts <- function(levels, value, name) {
  many <- length(levels) > many_categories
  like <- function(pattern) grepl(pattern, levels, perl = TRUE, useBytes = TRUE)
  amounts <- like(printed_amount) | (many & like(qualified_number))
  faulty <- if ((many || is.character(value)) && mean(amounts) > 0.5) faulty_text(levels[amounts])
  if (length(faulty) > 0) {
    caution(
      "levels",
      "{.var {name}} holds text such as {.val {faulty[[1]]}}, so each value is a category.",
      i = "If they are amounts, convert them to numbers."
    )
  }
}
