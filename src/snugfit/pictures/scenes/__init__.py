"""Work out what each picture shows, as plain records that `drawing` draws."""
