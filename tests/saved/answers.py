"""What a saved pipeline says of a text, in the form in which it is recorded."""


def answers(doc):
    """The tags, the entities, and the confidence of each span by its offsets and label."""

    def name(span):
        return f"{span.start_char} {span.end_char} {span.label_}"

    spans = doc.spans.get("sc", doc.ents)
    confidences = {name(span): round(span._.confidence or 1, 5) for span in spans}
    return " ".join(token.tag_ for token in doc if token.tag), [*map(name, doc.ents)], confidences
