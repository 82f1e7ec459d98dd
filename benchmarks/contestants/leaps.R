package <- "leaps"
library(leaps)

colnames(X) <- paste0("x", seq_len(ncol(X)))
terms <- c("(Intercept)", colnames(X))

# The proven best subset of each size on these rows: a column of coefficients for each.
best_subsets <- function(rows) {
  search <- regsubsets(X[rows, ], y[rows], nvmax = max(grid), really.big = TRUE)
  sapply(coef(search, grid), function(kept) replace(numeric(length(terms)), match(names(kept), terms), kept))
}

# leaps has no validation of its own. Fold 0 holds out nothing, and is the final fit.
run <- function() {
  numbers <- 0:max(folds)
  paths <- parallel::mclapply(numbers, function(fold) best_subsets(folds != fold), mc.cores = settings$cores)
  errors <- sapply(numbers[-1], function(fold) {
    colSums((y[folds == fold] - cbind(1, X[folds == fold, ]) %*% paths[[fold + 1]])^2)
  })
  list(chosen = paths[[1]][, which.min(rowSums(errors))], path = paths[[1]])
}

answer <- identity
