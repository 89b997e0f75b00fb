"""The decision on a row in a review band."""

REVIEW = "review"
