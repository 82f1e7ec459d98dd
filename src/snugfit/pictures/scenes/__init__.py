"""What each picture shows, as plain records that `views` draws."""
