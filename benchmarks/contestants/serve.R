# Rscript serve.R PACKAGE.R FOLDER FAMILY: load FOLDER's problem, then answer a request a line.
# PACKAGE.R defines `package`, `run()` and `answer(result)`. An answer's `chosen` and `path` have
# a column for each model, with the intercept first.
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[2], name)
numbers <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)

settings <- as.list(setNames(numbers("settings"), c("rows", "columns", "classes", "cores")))
settings$lasso <- numbers("lasso") == 1
settings$family <- arguments[3]
shape <- c(settings$rows, settings$columns)
X <- if (file.exists(place("rows"))) {
  Matrix::sparseMatrix(numbers("rows"), numbers("columns"), x = numbers("X"), dims = shape)
} else {
  array(numbers("X"), shape)
}
y <- numbers("y")
grid <- numbers("grid")
folds <- numbers("folds")
source(arguments[1])

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  if (request == "run") result <- run()
  if (request == "answer") {
    found <- answer(result)
    for (name in c("chosen", "path")) writeBin(as.double(found[[name]]), place(name))
  }
  writeLines(if (request == "version") as.character(packageVersion(package)) else "done")
  flush(stdout())
}
