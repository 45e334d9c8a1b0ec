"""What only a model that follows other people can say of a place, in words and as codes."""

OFTEN_NEXT = "others often go there next"
FRIENDS = "visited by friends"
SIMILAR_TASTE = "visited by people of similar taste"

CODES = {OFTEN_NEXT: "often_next", FRIENDS: "friends", SIMILAR_TASTE: "similar_taste"}

# By a number whose bits say which of the three hold.
PHRASES = [", ".join(words for bit, words in enumerate(CODES) if number >> bit & 1) for number in range(8)]
