# Rscript rpart.R TABLE.csv FOLDS.csv KINDS [LEAVES...]
# The target is the table's last column, and KINDS has an n or a c for each: numbers or categories. FOLDS.csv has a
# column for each split, with 1 for a held-out row. Prints the score and the leaves of each split: at rpart's defaults,
# or for each of LEAVES, the largest tree of its pruning path that has no more.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
classes <- unname(c(n = "numeric", c = "factor")[strsplit(arguments[3], "")[[1]]])
table <- read.csv(arguments[1], colClasses = classes, na.strings = "")
names(table)[ncol(table)] <- "target"
sizes <- as.integer(arguments[-(1:3)])

report <- function(tree, held) {
  truth <- held$target
  score <- if (is.factor(truth)) {
    mean(as.character(predict(tree, held, type = "class")) == as.character(truth))
  } else {
    1 - mean((predict(tree, held) - truth)^2) / mean((truth - mean(truth))^2)
  }
  cat(score, sum(tree$frame$var == "<leaf>"), "\n")
}

for (is_held in read.csv(arguments[2])) {
  training <- table[is_held == 0, ]
  held <- table[is_held == 1, ]
  if (length(sizes) == 0) {
    report(rpart(target ~ ., training, xval = 0), held)
    next
  }
  tree <- rpart(target ~ ., training, xval = 0, cp = 0)
  for (size in sizes) {
    steps <- tree$cptable[tree$cptable[, "nsplit"] < size, "CP"]
    report(prune(tree, cp = min(steps) * (1 + 1e-9)), held)
  }
}
