"""The peer of the frozen encoder: a pretrained encoder, fine-tuned with PyTorch on the CPU.

    python -m benchmarks.fine_tuned TRAIN.spacy FOLDER NAME EPOCHS

It is given what helps on a CPU: bfloat16 where the processor has it, word embeddings that stay
frozen, batches of sentences of like length, and no evaluation while it trains.
"""

import random
import sys
from pathlib import Path

import spacy
import torch
from spacy.tokens import DocBin
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

RATE, TRAINING_BATCH, TAGGING_BATCH = 5e-5, 8, 16
IGNORED = -100  # The label of a piece that does not start a word.
PRECISION = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def like_lengths(sentences, size, jitter=lambda: 0):
    """The sentences' numbers, in batches that need little padding."""
    order = sorted(range(len(sentences)), key=lambda i: len(sentences[i]) + jitter())
    return [order[start : start + size] for start in range(0, len(order), size)]


def encode(tokenizer, sentences):
    """The model's inputs, and for each sentence the place of each word's first piece."""
    inputs = tokenizer(
        sentences, is_split_into_words=True, truncation=True, padding=True, return_tensors="pt"
    )
    firsts = [
        {word: at for at, word in reversed(list(enumerate(inputs.word_ids(i)))) if word is not None}
        for i in range(len(sentences))
    ]
    return inputs, firsts


def train(name, corpus, epochs, folder):
    choice = random.Random(0)
    torch.manual_seed(0)
    docs = DocBin().from_disk(corpus).get_docs(spacy.blank("xx").vocab)
    spans = [sentence for doc in docs for sentence in doc.sents]
    sentences = [[token.text for token in span] for span in spans]
    tags = [[f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type else "O" for t in span] for span in spans]
    names = sorted({tag for row in tags for tag in row})
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForTokenClassification.from_pretrained(name, id2label=dict(enumerate(names)))
    model.get_input_embeddings().requires_grad_(False)
    learnt = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(learnt, RATE, fused=True)
    n_steps = epochs * len(like_lengths(sentences, TRAINING_BATCH))
    schedule = get_linear_schedule_with_warmup(optimizer, n_steps // 10, n_steps)
    model.train()
    for _ in range(epochs):
        batches = like_lengths(sentences, TRAINING_BATCH, lambda: choice.uniform(0, 10))
        for batch in choice.sample(batches, len(batches)):
            inputs, firsts = encode(tokenizer, [sentences[i] for i in batch])
            labels = torch.full_like(inputs["input_ids"], IGNORED)
            for row, number, places in zip(labels, batch, firsts, strict=True):
                for word, at in places.items():
                    row[at] = names.index(tags[number][word])
            with torch.autocast("cpu", enabled=PRECISION is torch.bfloat16):
                loss = model(**inputs, labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(learnt, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def load(folder):
    """A function from sentences, as lists of words, to a list of each one's IOB tags."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForTokenClassification.from_pretrained(folder).to(PRECISION).eval()

    @torch.inference_mode()
    def tag(sentences):
        tags = [["O"] * len(sentence) for sentence in sentences]
        for batch in like_lengths(sentences, TAGGING_BATCH):
            inputs, firsts = encode(tokenizer, [sentences[i] for i in batch])
            best = model(**inputs).logits.argmax(-1).tolist()
            for row, number, places in zip(best, batch, firsts, strict=True):
                for word, at in places.items():
                    tags[number][word] = model.config.id2label[row[at]]
        yield from ([own] for own in tags)

    return tag


if __name__ == "__main__":
    corpus, folder, name, epochs = sys.argv[1:]
    train(name, Path(corpus), int(epochs), Path(folder))
