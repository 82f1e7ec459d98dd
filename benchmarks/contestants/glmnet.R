package <- "glmnet"
suppressMessages(library(glmnet))

parallel <- settings$cores > 1 && requireNamespace("doMC", quietly = TRUE)
if (parallel) doMC::registerDoMC(settings$cores)

classes <- settings$classes
family <- if (classes == 0) "gaussian" else if (classes == 2) "binomial" else "multinomial"
family <- switch(settings$family, poisson = "poisson", gamma = Gamma("log"), family)
lambda <- grid / settings$rows
# glmnet scales a numeric y to unit variance, which weakens a squared penalty by y's spread.
squared <- identical(family, "gaussian")
if (squared && !settings$lasso) lambda <- lambda * sqrt(mean((y - mean(y))^2))

run <- function() {
  cv.glmnet(
    X, y,
    family = family, alpha = as.numeric(settings$lasso), lambda = lambda, foldid = folds,
    standardize = FALSE, parallel = parallel,
    type.gaussian = if (settings$rows > settings$columns) "covariance" else "naive"
  )
}

answer <- function(search) {
  by_class <- c(list(), coef(search, s = "lambda.min"))
  list(
    chosen = sapply(by_class, as.vector),
    path = if (settings$lasso) as.matrix(coef(search$glmnet.fit))
  )
}
