# Rscript glmnet_table.R FOLDER FAMILY ALPHA CORES: cv.glmnet on its own range of penalties.
# It prints its best time, and writes its predictions for the test rows.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
numbers <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)

y <- numbers("y")
folds <- numbers("folds")
X <- matrix(numbers("X"), length(y))
cores <- as.integer(arguments[4])
can_fork <- cores > 1 && requireNamespace("doMC", quietly = TRUE)
if (can_fork) doMC::registerDoMC(cores)

# On small tables, handing folds to other cores costs more than it saves, so both ways are tried.
times <- c()
for (parallel in rep(c(can_fork, FALSE), 2)) {
  if (sum(times) > 2) break
  start <- Sys.time()
  search <- suppressWarnings(cv.glmnet(
    X, y,
    family = arguments[2], alpha = as.numeric(arguments[3]), foldid = folds, parallel = parallel
  ))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
test <- matrix(numbers("test"), ncol = ncol(X))
writeBin(as.double(predict(search, test, s = "lambda.min", type = "response")), place("predicted"))
cat(min(times))
