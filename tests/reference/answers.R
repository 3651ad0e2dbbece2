# Writes data/trial.csv (synthetic) and answers.json: splines, contrasts, marginal means, type III
# tests and restricted fits of it. Run it from this folder.
suppressMessages({library(splines); library(emmeans); library(car); library(quadprog)})
set.seed(15)

# Unbalanced in every factor. No row has the arm "z" with the diet "fish".
n <- 170
dose <- sample(c("high", "low", "mid"), n, TRUE, c(1, 4, 2))
diet <- sample(c("fish", "meat"), n, TRUE, c(1, 2))
arm <- ifelse(diet == "fish", sample(c("x", "y"), n, TRUE), sample(c("x", "y", "z"), n, TRUE))
site <- sample(4, n, TRUE, 2:5)
x <- runif(n, 1, 9)
z <- rnorm(n) + x / 4
size <- rexp(n) + 0.5
treated <- rbinom(n, 1, 0.3)
y <- 20 + 2 * sin(x) - z + log(size) + (dose == "high") * (1 + (diet == "meat")) + site / 3 +
  (arm == "y") + treated + rnorm(n) * (1 + x / 9)
trial <- data.frame(
  lapply(data.frame(y, x, z, size, w = runif(n, 0.3, 3), gappy = rexp(n) * 10), round, 3),
  dose, diet, arm, site, treated, visits = pmin(rpois(n, 1), 4), block = sample(24, n, TRUE)
)
trial$gappy[sample(n, 22)] <- NA
write.csv(trial, "data/trial.csv", row.names = FALSE, na = "", quote = FALSE)
trial <- read.csv("data/trial.csv", stringsAsFactors = TRUE)
new <- transform(trial[1:8, ], x = c(-3, 0.5, 1.7, 3, 5, 8.2, 9.5, 14), gappy = c(NA, 1:7))
middle <- function(values, f) ifelse(is.na(values), f(trial$gappy, na.rm = TRUE), values)

fit_case <- function(ours, theirs = ours, ...) {
  fit <- lm(as.formula(theirs), trial, ...)
  predicted <- suppressWarnings(predict(fit, new, se.fit = TRUE))
  list(
    formula = ours, coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))),
    r2 = summary(fit)$r.squared, f = unname(summary(fit)$fstatistic[1]), aic = AIC(fit),
    fitted = unname(head(fitted(fit))), predicted = unname(predicted$fit),
    predicted_se = unname(predicted$se.fit)
  )
}
fits <- list(
  fit_case("y ~ bs(x)"),
  fit_case("y ~ bs(x, df=6) + z"),
  fit_case("y ~ bs(x, 5, degree=2) * diet"),
  fit_case("y ~ bs(x, knots=[3, 5, 7], degree=1)", "y ~ bs(x, knots=c(3, 5, 7), degree=1)"),
  fit_case("y ~ bs(x, knots=c(5, 3, 5))"),
  fit_case("y ~ bs(x, df=7, degree=5)"),
  fit_case("y ~ bs(fill(gappy, 0), df=9, degree=1)", "y ~ bs(replace(gappy, is.na(gappy), 0), 9, degree=1)"),
  fit_case("y ~ ns(x)"),
  fit_case("y ~ ns(x, 4)"),
  fit_case("y ~ ns(x, df=12) + ns(log(size), 2)"),
  fit_case("y ~ 0 + ns(x, knots=c(2.5, 6)):dose"),
  fit_case("y ~ ns(x, df=4, Boundary.knots=c(2, 8))"),
  fit_case("y ~ ns(x, 3):ns(z, 2)"),
  fit_case("y ~ ns(gappy, 3) + x"),
  fit_case("y ~ ns(visits, 3) + x"),
  fit_case("y ~ cut(x, [-5, 3, 5, 20])", "y ~ cut(x, c(-5, 3, 5, 20))"),
  fit_case("y ~ cut(visits, c(0, 1, 3, Inf), right=FALSE) + z"),
  fit_case("y ~ sin(2 * pi * x / 6) + cos(2 * pi * x / 6)"),
  fit_case("y ~ z + diet + offset(log(size)) + offset(x / 5)"),
  fit_case("y ~ I(dose == 'high') + I(z * (diet != 'fish')) + factor(site)"),
  fit_case("y ~ fill(gappy, 'mean') + x", "y ~ middle(gappy, mean) + x"),
  fit_case("y ~ log(fill(gappy, 'median')) + x", "y ~ log(middle(gappy, median)) + x"),
  fit_case("y ~ C(dose, contrasts='sum') + x", "y ~ dose + x", contrasts = list(dose = contr.sum)),
  fit_case(
    "y ~ C(site, contrasts='poly') * C(dose, Sum)", "y ~ factor(site) * dose",
    contrasts = list(`factor(site)` = contr.poly, dose = contr.sum)
  ),
  fit_case(
    "y ~ diet / C(dose, contr.sum) + x * C(dose, contr.sum)", "y ~ diet / dose + x * dose",
    contrasts = list(dose = contr.sum)
  ),
  fit_case(
    "y ~ 0 + C(dose, Sum) + C(site, Poly)", "y ~ 0 + dose + factor(site)",
    contrasts = list(dose = contr.sum, `factor(site)` = contr.poly)
  )
)

covariance <- function(fit, errors) {
  switch(errors,
    classical = vcov(fit, complete = FALSE),
    cluster = sandwich::vcovCL(fit, ~block, type = "HC1"),
    sandwich::vcovHC(fit, errors)
  )
}

means_case <- function(formula, of, by = NULL, weighted = FALSE, errors = "classical", at = list()) {
  fit <- lm(as.formula(formula), trial, weights = if (weighted) w)
  grid <- suppressMessages(emmeans(
    fit, of, by = by, at = at, vcov. = covariance(fit, errors), nesting = NULL,
    df = if (errors == "cluster") 23 else fit$df.residual
  ))
  means <- summary(grid, type = "link")
  pairs_by <- function(adjust) {
    table <- summary(pairs(grid, adjust = adjust), infer = TRUE, type = "link")
    list(
      contrast = I(as.character(table$contrast)), coef = I(table$estimate), se = I(table$SE),
      p = I(table$p.value), conf_low = I(table[[grep("lower.CL|LCL", names(table))]])
    )
  }
  list(
    formula = formula, of = I(of), by = I(as.character(by)), weighted = weighted, errors = errors, at = at,
    levels = lapply(means[c(of, by)], as.character), mean = means$emmean, se = means$SE,
    conf_low = means[[grep("lower.CL|LCL", names(means))]],
    pairs = sapply(c("tukey", "holm", "none"), pairs_by, simplify = FALSE)
  )
}
means <- list(
  means_case("y ~ dose", "dose"),
  means_case("y ~ dose * diet", "dose"),
  means_case("y ~ dose * diet", "dose", "diet"),
  means_case("y ~ dose * diet", c("dose", "diet")),
  means_case("y ~ 0 + dose + diet + z", "diet"),
  means_case("y ~ dose * diet + x + factor(site)", "site", c("diet", "dose")),
  means_case("y ~ dose * x + diet * treated", "dose"),
  means_case("y ~ dose * treated", "treated", "dose"),
  means_case("y ~ dose * x", "dose", "x", at = list(x = c(2, 8))),
  means_case("y ~ dose * log(size) + x + I(x^2)", "dose"),
  means_case("y ~ dose + ns(x, 4) + poly(z, 2)", "dose"),
  means_case("y ~ dose + x:z + gappy", "dose"),
  means_case("y ~ dose + offset(size)", "dose"),
  means_case("log(y) ~ dose * diet + x", "dose"),
  means_case("y ~ dose * diet + x", "dose", weighted = TRUE),
  means_case("y ~ dose * diet + x", "dose", "diet", errors = "HC3"),
  means_case("y ~ dose * diet + x", "dose", errors = "cluster"),
  means_case("y ~ arm * diet", "arm"),
  means_case("y ~ arm * diet", "diet"),
  means_case("y ~ arm * diet + x", "arm", "diet"),
  means_case("y ~ arm * diet + x", c("arm", "diet")),
  means_case("y ~ arm + diet + x", "arm")
)

anova_case <- function(formula, weighted = FALSE, errors = "classical") {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  fit <- lm(as.formula(formula), trial, weights = if (weighted) w)
  table <- suppressMessages(
    if (errors == "classical") Anova(fit, type = 3) else Anova(fit, type = 3, white.adjust = tolower(errors))
  )
  list(
    formula = formula, weighted = weighted, errors = errors, term = rownames(table), df = table$Df,
    sum_sq = table$`Sum Sq`, f = table[[grep("^F", names(table))]], p = table$`Pr(>F)`
  )
}
anovas <- list(
  anova_case("y ~ dose * diet"),
  anova_case("y ~ dose * diet * x + z"),
  anova_case("y ~ dose * factor(site) + diet * treated", weighted = TRUE),
  anova_case("y ~ diet / dose + ns(x, 3) * diet"),
  anova_case("y ~ 0 + dose * diet"),
  anova_case("y ~ x + z + size"),
  anova_case("y ~ dose * I(diet == 'fish') + x * I(size > 1)"),
  anova_case("y ~ dose * diet + x", errors = "HC3")
)

# `rows` %*% coef >= `sides`, with equality in the first `count` of them.
restricted_case <- function(formula, bounds, constraints, rows, sides, count = 0, weighted = FALSE) {
  X <- model.matrix(as.formula(formula), trial)
  y <- trial[[all.vars(as.formula(formula))[1]]]
  w <- if (weighted) trial$w else rep(1, n)
  rows <- matrix(rows, ncol = ncol(X), byrow = TRUE)
  solved <- solve.QP(crossprod(X, w * X), crossprod(X, w * y), t(rows), sides, count)
  held <- rows[union(seq_len(count), solved$iact), , drop = FALSE]
  free <- if (nrow(held)) MASS::Null(t(held)) else diag(ncol(X))
  rss <- sum(w * (y - X %*% solved$solution)^2)
  unit <- tcrossprod(free)
  if (ncol(free)) unit <- free %*% solve(crossprod(X %*% free, w * X %*% free), t(free))
  list(
    formula = formula, bounds = bounds, constraints = constraints, weighted = weighted,
    coef = solved$solution, se = sqrt(pmax(diag(unit), 0) * rss / (n - ncol(free))), rss = rss,
    df = n - ncol(free)
  )
}
model <- "y ~ x + z + size + treated"
restricted <- list(
  restricted_case(model, list(z = list(0, NULL)), NULL, c(0, 0, 1, 0, 0), 0),
  restricted_case(model, list(treated = list(0, NULL)), NULL, c(0, 0, 0, 0, 1), 0),
  restricted_case(
    model, list(z = list(-0.5, 0.5), size = list(NULL, 0.1), Intercept = list(NULL, 19)), NULL,
    c(0, 0, 1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 0, -1, 0, -1, 0, 0, 0, 0), c(-0.5, -0.5, -0.1, -19),
    weighted = TRUE
  ),
  restricted_case(model, NULL, "x + z = 1", c(0, 1, 1, 0, 0), 1, 1),
  restricted_case(
    model, NULL, "size = 2*treated, Intercept + 5*x = 20", c(0, 0, 0, 1, -2, 1, 5, 0, 0, 0), c(0, 20),
    2, TRUE
  ),
  restricted_case(
    "y ~ 0 + x + z + size + treated", list(0, NULL), "x + z + size + treated = 1",
    c(rep(1, 4), diag(4)), c(1, 0, 0, 0, 0), 1
  ),
  restricted_case(
    "z ~ 0 + x + y + size + treated", list(0, NULL), "x + y + size + treated = 1",
    c(rep(1, 4), diag(4)), c(1, 0, 0, 0, 0), 1
  ),
  restricted_case(
    "y ~ dose + x + z", list(dose = list(-0.8, NULL)), "x = z",
    c(0, 0, 0, 1, -1, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0), c(0, -0.8, -0.8), 1
  )
)

# With fewer degrees of freedom, R's own error passes 1e-6.
ranges <- expand.grid(q = c(0.3, 1, 2.5, 4, 6), k = c(2, 3, 7, 30), df = c(5, 12, 150, 4000))
ranges$p <- ptukey(ranges$q, ranges$k, ranges$df, lower.tail = FALSE)

results <- list(
  new = new, fits = fits, means = means, anovas = anovas, restricted = restricted, ranges = ranges
)
jsonlite::write_json(results, "answers.json", digits = NA, auto_unbox = TRUE, na = "null", null = "null")
