"""The lesson that `snugfit demo` prints and draws: overfitting, and two cures for it."""
