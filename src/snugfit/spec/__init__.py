"""What a user can ask for, and how snugfit answers back: errors, notes and progress."""
