"""A request -> a list, by the data's own ids. In the order of a request:

recommender.py     `load`, and the methods that programs call
request.py         what may be asked
history.py         the stored and the sent check-ins, and the request's times
eligibility.py     which places may be listed: the privacy rule, and the filters
scorers.py         the chain of scorers; recbole_scorer.py wraps any RecBole model as one
rerank.py          from a scorer's order to a page: dislikes, distance, and limits by name or category
reasons.py         what is true of each listed place
answer.py          those steps one after another, and the columns and notes of the answer

Only some requests need these:

categories.py      which categories and tags a request's words stand for
feedback.py        dislikes and saves, as a scorer is to see them
scenarios.py       the scenarios' property files
guide.py           the lists of a scenario or of interests, by the reranking steps of steps.py
areas.py           which places a scenario looks at around each user
kinds.py           which places are chains, and when people go to each category
favourites.py      the user's own places, for `again`
similar.py         places like one

index.py holds all that these steps read at one moment, and live.py makes a new index when a store changes.
"""

REFRESH_SECONDS = 60.0  # within which a store's changes reach the crowd
