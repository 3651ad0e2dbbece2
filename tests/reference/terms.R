# Writes terms.json: R's terms() of 600 generated formulas. Run it from this folder.
set.seed(11)
frame <- data.frame(y = 0, a = 0, b = 0, c = 0, d = 0, e = 0)
variables <- c("a", "b", "c", "d", "e", "log(a)", "C(e)", "I(b^2)")

sum_of <- function(depth, least = 1) {
  count <- sample(least:3, 1)
  parts <- replicate(count, product_of(depth))
  signs <- c(sample(c("", "-"), 1, prob = c(19, 1)), sample(c(" + ", " - "), count - 1, TRUE, c(4, 1)))
  ending <- sample(c("", " - 1", " + 0", " + 1", " - 0"), 1, prob = c(30, 3, 2, 2, 1))
  paste0(paste0(signs, parts, collapse = ""), ending)
}

product_of <- function(depth) {
  count <- sample(1:3, 1, prob = c(5, 3, 1))
  signs <- c("", sample(c(":", " * ", " / "), count - 1, TRUE, c(3, 3, 1)))
  paste0(signs, replicate(count, operand_of(depth)), collapse = "")
}

operand_of <- function(depth) {
  switch(sample(4, 1, prob = c(12, 1, 3 * (depth > 0), 2 * (depth > 0))),
    sample(variables, 1),
    ".",
    paste0("(", sum_of(depth - 1), ")"),
    paste0("(", sum_of(depth - 1, 2), ")^", sample(2:3, 1))
  )
}

formulas <- head(unique(paste("y ~", replicate(800, sum_of(2)))), 600)
lines <- vapply(formulas, function(text) {
  found <- terms(as.formula(text), data = frame)
  case <- list(text, attr(found, "intercept") == 1, I(attr(found, "term.labels")))
  as.character(jsonlite::toJSON(case, auto_unbox = TRUE))
}, "")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "terms.json")
