"""The round's loop, and the records that it keeps."""
