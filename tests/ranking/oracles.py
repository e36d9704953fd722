"""An independent answer for each ranking metric: pytrec_eval or scikit-learn, on one query."""

import itertools
import warnings

import numpy as np
import pytrec_eval
from sklearn import metrics as sk


def trec_eval(measure, at_k=None):
    def answer(judged, scores, k=None, min_relevance=1):
        if k and not at_k:
            scores = {doc: scores[doc] for doc in sorted(scores, key=lambda doc: (scores[doc], doc))[::-1][:k]}
        name = f"{at_k}_{k}" if k and at_k else measure
        evaluator = pytrec_eval.RelevanceEvaluator({"q": judged}, {name}, relevance_level=min_relevance)
        return evaluator.evaluate({"q": scores})["q"][name] if scores else 0.0

    return answer


def scikit_learn(function, *, graded=False):
    def answer(judged, scores, min_relevance=1, **options):
        grades = np.array([[judged.get(doc, 0) for doc in scores]])
        with warnings.catch_warnings(action="ignore"):
            truth = grades if graded else (grades >= min_relevance).astype(int)
            return function(truth, np.array([list(scores.values())]), **options)

    return answer


FROM_TREC_EVAL = {
    "ndcg": trec_eval("ndcg", "ndcg_cut"),
    "mean_reciprocal_rank": trec_eval("recip_rank"),
    "mean_average_precision": trec_eval("map", "map_cut"),
    "precision_at_k": trec_eval("set_P", "P"),
    "recall_at_k": trec_eval("set_recall", "recall"),
    "hit_rate": trec_eval("success_1000", "success"),
    "r_precision": trec_eval("Rprec"),
    "bpref": trec_eval("bpref"),
}
FROM_SCIKIT_LEARN = {
    "dcg": scikit_learn(sk.dcg_score, graded=True),
    "mean_roc_auc": scikit_learn(lambda truth, scores: sk.roc_auc_score(truth[0], scores[0])),
    "coverage_error": scikit_learn(sk.coverage_error),
    "label_ranking_average_precision": scikit_learn(sk.label_ranking_average_precision_score),
    "label_ranking_loss": scikit_learn(sk.label_ranking_loss),
}


def gauc(qrels, run):
    lists = [([qrels[query][doc] for doc in scores], list(scores.values())) for query, scores in run.items()]
    mixed = [(truth, scores) for truth, scores in lists if len(set(truth)) == 2]
    return np.average([sk.roc_auc_score(*each) for each in mixed], weights=[len(truth) for truth, _ in mixed])


def catalog_coverage(qrels, run, k):
    """The mean over every way to break the ties of every list."""

    def tops(scores):
        return [sorted(order, key=scores.get, reverse=True)[:k] for order in itertools.permutations(scores)]

    lists, catalog = [tops(scores) for scores in run.values()], set().union(*run.values())
    return np.mean([1 - np.prod([np.mean([doc not in top for top in each]) for each in lists]) for doc in catalog])


ACROSS_QUERIES = {"gauc": gauc, "catalog_coverage": catalog_coverage}
ORACLES = FROM_TREC_EVAL | FROM_SCIKIT_LEARN | ACROSS_QUERIES


def over_tie_orders(name, judged, scores, **options):
    """The mean of the oracle over every order of the documents that the scores allow."""
    ties = [[doc for doc in scores if scores[doc] == score] for score in sorted(set(scores.values()))]
    orders = itertools.product(*map(itertools.permutations, ties))
    runs = ({doc: float(place) for place, doc in enumerate(itertools.chain(*order))} for order in orders)
    return np.mean([ORACLES[name](judged, run, **options) for run in runs])
