# R's answers on designs where coding, aliasing or weights are easy to get wrong.
# Needs car, sandwich, lmtest, tseries, quantreg, MASS and jsonlite.
set.seed(20)
n <- 300
d <- data.frame(
  x = round(rnorm(n, 50, 9), 2), z = round(rexp(n), 3), g = sample(c("a", "b", "c"), n, TRUE),
  h = sample(c("p", "q", "r", "s"), n, TRUE), many = sprintf("m%02d", sample(70, n, TRUE)),
  w = sample(0:4, n, TRUE) / 2, site = sample(25, n, TRUE)
)
d$h[d$g == "c" & d$h == "s"] <- "p" # an empty cell
d$by_g <- c(a = 1, b = 4, c = 9)[d$g] # a number that g determines
d$wide <- sprintf("k%02d", rep(1:60, 5))
d$y <- round(3 + 0.2 * d$x + d$z^2 / 4 + d$by_g / 3 + rt(n, 5) * (1 + d$z / 2), 3)
d$z[c(7, 150)] <- NA
write.csv(d, "data/awkward.csv", row.names = FALSE, na = "", quote = FALSE)
d <- read.csv("data/awkward.csv", stringsAsFactors = TRUE)

cases <- list(
  cells = "y ~ g:h", crossed = "y ~ x + g * h", cell_means = "y ~ 0 + g + h",
  nested = "y ~ g/x + z", slopes_only = "y ~ 0 + x:g", shared_slope = "y ~ x:z + x:g",
  reordered = "y ~ h + g:h + x", determined = "y ~ by_g + g + x", singletons = "y ~ x + many",
  wide = "y ~ z + wide + x", curves = "y ~ poly(x, 3) * g + log(z)", pairs = "y ~ (x + z + g)^2",
  weighted = "y ~ x * g + z", weighted_origin = "y ~ 0 + x + z", scaled = "y ~ scale(x):h + z"
)

save <- function(name, kind, formula, options, results) {
  case <- list(
    kind = kind, data_file = "data/awkward.csv", formula_py = formula, options = options,
    results = Filter(Negate(is.null), results)
  )
  path <- sprintf("r/awkward_%s.json", name)
  jsonlite::write_json(case, path, auto_unbox = TRUE, digits = I(15), na = "null", null = "null")
}
maybe <- function(value) tryCatch(suppressWarnings(suppressMessages(value)), error = function(e) NULL)
test <- function(result) list(statistic = result$statistic, df = result$parameter, p = result$p.value)
table <- function(a) {
  list(terms = rownames(a), df = a$Df, sum_sq = a$`Sum Sq`, f = a$`F value`, p = a$`Pr(>F)`)
}
inflation <- function(v) {
  if (!is.matrix(v)) v <- cbind(v, 1, sqrt(v))
  list(terms = rownames(v), gvif = v[, 1], df = v[, 2], gvif_adjusted = v[, 3])
}

for (name in names(cases)) {
  weighted <- startsWith(name, "weighted")
  rows <- if (weighted) d[d$w > 0, ] else transform(d, w = 1)
  fit <- lm(as.formula(cases[[name]]), rows, weights = w)
  s <- summary(fit)
  f <- s$fstatistic
  sites <- rows[names(resid(fit)), "site"]
  kept <- !is.na(coef(fit))
  spread <- function(values) replace(coef(fit), kept, values)
  se <- function(v) list(se = spread(sqrt(diag(v))))
  X <- model.matrix(fit)[, kept]
  root <- sqrt(weights(fit))
  e <- weighted.residuals(fit)
  plain <- lm(I(root * model.response(model.frame(fit))) ~ 0 + I(root * X))
  aux <- lm(e^2 ~ X)
  lm_test <- length(e) * summary(aux)$r.squared
  yhat <- fitted(fit)
  reset <- anova(lm(resid(fit) ~ 0 + X, weights = root^2),
                 lm(resid(fit) ~ 0 + X + I(yhat^2) + I(yhat^3), weights = root^2))
  regular <- max(hatvalues(fit)) < 1 - 1e-8
  save(name, "lm", cases[[name]], list(weights = if (weighted) "w", cluster = "site"), list(
    coefficients = list(
      names = names(coef(fit)), coef = coef(fit), se = spread(s$coefficients[, 2]),
      t = spread(s$coefficients[, 3]), p = spread(s$coefficients[, 4]), aliased = !kept
    ),
    summary = list(
      n = nobs(fit), rank = fit$rank, df_residual = fit$df.residual, sigma = s$sigma,
      rss = deviance(fit), r_squared = s$r.squared, adj_r_squared = s$adj.r.squared,
      f = f[1], f_df = f[2:3], f_p = pf(f[1], f[2], f[3], lower.tail = FALSE),
      rows_with_na = I(which(!complete.cases(d[all.vars(formula(fit))]) & (!weighted | d$w > 0))),
      rows_with_zero_weight = I(which(weighted & d$w == 0))
    ),
    likelihood = list(loglik = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit), df = fit$rank + 1),
    anova_type1 = table(anova(fit)),
    anova_type2 = maybe(table(car::Anova(fit, type = 2))),
    hc1 = maybe(se(sandwich::vcovHC(fit, type = "HC1"))),
    hc3 = if (regular) se(sandwich::vcovHC(fit, type = "HC3")),
    newey_west = se(sandwich::NeweyWest(fit, lag = 3, prewhite = FALSE, adjust = FALSE)),
    cluster = c(se(sandwich::vcovCL(fit, cluster = sites, type = "HC1")),
                n_clusters = length(unique(sites))),
    influence = list(
      rows = as.integer(rownames(X)), hat = hatvalues(fit), rstudent = rstudent(fit),
      rstandard = rstandard(fit), cooks_distance = cooks.distance(fit), dffits = dffits(fit)
    ),
    vif = maybe(inflation(car::vif(fit))),
    breusch_pagan = list(statistic = lm_test, df = aux$rank - 1,
                         p = pchisq(lm_test, aux$rank - 1, lower.tail = FALSE)),
    durbin_watson = list(statistic = sum(diff(e)^2) / sum(e^2)),
    breusch_godfrey_1 = test(lmtest::bgtest(plain, order = 1, fill = 0)),
    reset = if (reset$Df[2] > 0) {
      list(statistic = reset$F[2], df = c(reset$Df[2], reset$Res.Df[2]), p = reset$`Pr(>F)`[2])
    },
    jarque_bera = test(tseries::jarque.bera.test(e))
  ))
}

rows <- d[d$w > 0, ]
fit <- lm(y ~ x + z + g, rows, weights = w)
wald <- function(v) {
  result <- car::linearHypothesis(fit, c("gb = gc", "2*x + z = 1"), vcov. = v)
  list(statistic = result$F[2], p = result$`Pr(>F)`[2],
       f = lmtest::waldtest(fit, lm(y ~ 1, na.omit(rows), weights = w), vcov = v)$F[2])
}
save("wald", "wald", "y ~ x + z + g", list(weights = "w"),
     list(classical = wald(vcov(fit)), HC3 = wald(sandwich::vcovHC(fit, type = "HC3"))))
result <- summary(quantreg::rq(y ~ x + z, 0.8, rows, weights = w), se = "ker")$coefficients
save("quantile", "robust", "y ~ x + z", list(model = "quantile", q = 0.8, weights = "w"),
     list(coef = result[, 1], se = result[, 2]))
result <- summary(MASS::rlm(y ~ x + z + g, rows, weights = w, acc = 1e-13, maxit = 999))$coefficients
save("huber", "robust", "y ~ x + z + g", list(model = "huber", weights = "w"),
     list(coef = result[, 1], se = result[, 2]))
