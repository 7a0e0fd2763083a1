"""Check our TnT against NLTK's and our plain table against Weka's, on the stacking paper's split.

python -m benchmarks.stacking_references --mirror DIR --weka /usr/share/java/weka.jar
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from nltk.tag.tnt import TnT

from benchmarks.paper_stacking import PAPER_CONFIGS, Task
from benchmarks.tables import parser_for
from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.hmm.annotation import certain_tags
from spacy_nerstack.sequences.tagsets import iob_tagset
from spacy_nerstack.stacking.arff import write_arff
from spacy_nerstack.stacking.rows import gather, name_columns


def iob(token):
    return f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type else "O"


def compare_with_nltk(task, nlp):
    train = [sentence for example in task.examples for sentence in example.reference.sents]
    reference = TnT(C=True)
    reference.train([[(token.text, iob(token)) for token in sentence] for sentence in train])
    ensemble = nlp.get_pipe("nerstack_hmm")
    tagset = iob_tagset(ensemble.labels)
    words = {token.text for sentence in train for token in sentence}
    is_new = np.array([token.text not in words for doc in task.test for token in doc])
    agreements, entities = [], []
    for doc in task.unannotated():
        theirs = [tag for s in doc.sents for _, tag in reference.tag([token.text for token in s])]
        agreements += map(str.__eq__, theirs, ensemble.member_tags(doc)["identity"], strict=False)
        starts = np.array([sentence.start for sentence in doc.sents])
        spans = tagset.entities(np.array(list(map(tagset.names.index, theirs))), starts)
        entities.append([(start, end, ensemble.labels[k]) for start, end, k in spans.tolist()])
    print(f"  NLTK's TnT: F1 {task.scores(entities)[2]}; same tag on {np.mean(agreements):.2%}")
    print(f"  {is_new[~np.array(agreements)].mean():.0%} of the others are on unknown words")
    print(f"  Our TnT: F1 {task.member_scores(nlp)['identity'][2]}")


def compare_with_weka(task, nlp, jar, train_file):
    """Weka gets the exported database, and the members' votes on the test set."""
    pipe = nlp.get_pipe("nerstack_stacker")
    stacker, voters = pipe.fit.stacker, pipe.members.voters(pipe.fit.members)
    batch, gold = read_examples(Task(task.test, []).examples, labels=stacker.labels)
    votes = nlp.get_pipe("nerstack_hmm").ensemble.vote(batch)
    classes = stacker.config.classes(certain_tags(batch, gold))
    test_file, names = train_file.with_stem("test"), stacker.config.class_names(stacker.labels)
    write_arff(test_file, voters, votes, batch.sentences, classes, names)
    rules = stacker.table.rules(gather(votes, batch.sentences, stacker.columns))
    ours = stacker.table.counts.probabilities(rules).argmax(axis=1)

    weka = ["java", "-Xmx4g", "-cp", jar, "weka.classifiers.rules.DecisionTable"]
    model = train_file.with_suffix(".model")
    fitted = subprocess.check_output([*weka, "-t", train_file, "-T", test_file, "-d", model])
    listed = subprocess.check_output([*weka, "-l", model, "-T", test_file, "-p", "0"])
    theirs = np.array(re.findall(rb"(?m)^ *\d+ +\d+:\S+ +(\d+):", listed), int) - 1
    chosen = np.array(re.search(rb"Feature set: (\S+)", fitted)[1].split(b","), int)[:-1] - 1
    columns = name_columns(voters)
    for who, own, answers in (("Weka's", chosen, theirs), ("Our", stacker.columns, ours)):
        print(f"  {who} table: accuracy {np.mean(answers == classes):.2%} with", end=" ")
        print(", ".join(columns[column].name for column in sorted(own)))
    support = stacker.table.counts.totals[rules[ours != theirs]]
    print(f"  They differ on {len(support)} of {len(ours)} tokens.", end=" ")
    print(f"Our rules for {np.sum(support <= 10)} of those rest on at most 10 rows.")


def main():
    parser = parser_for(__doc__, "metrics/paper")
    parser.add_argument("--weka", required=True, help="the path of weka.jar")
    arguments = parser.parse_args()
    for name, config in PAPER_CONFIGS.items():
        print(name)
        task = Task.of_the_paper(arguments.mirror, untyped=name == "boundaries")
        compare_with_nltk(task, task.fit(config, hmm={"train_share": 1.0}))
        with tempfile.TemporaryDirectory() as scratch:
            database = Path(scratch, "train.arff")
            compare_with_weka(task, task.fit(config, arff=str(database)), arguments.weka, database)


if __name__ == "__main__":
    main()
