"""The nine feature classifiers of CORT's Table 2, at their defaults. bench/classifiers.mjs gives it the texts."""

import json
import sys

import sklearn
import xgboost
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import LabelEncoder

CLASSIFIERS = {
    "Extra Trees": ensemble.ExtraTreesClassifier(random_state=0),
    "Random Forest": ensemble.RandomForestClassifier(random_state=0),
    "k-Neighbors": neighbors.KNeighborsClassifier(),
    "SGD Classifier": linear_model.SGDClassifier(random_state=0),
    "Decision Tree": tree.DecisionTreeClassifier(random_state=0),
    "AdaBoost": ensemble.AdaBoostClassifier(random_state=0),
    "SVM": svm.SVC(random_state=0),
    "XGBoost": xgboost.XGBClassifier(random_state=0),
    "Logistic Regression": linear_model.LogisticRegression(random_state=0),
}

if __name__ == "__main__":
    given = json.load(sys.stdin)
    words, labels = CountVectorizer().fit(given["train"]), LabelEncoder().fit(given["labels"])
    train, test = words.transform(given["train"]), words.transform(given["test"])
    predictions = {
        name: labels.inverse_transform(one.fit(train, labels.transform(given["labels"])).predict(test)).tolist()
        for name, one in CLASSIFIERS.items()
    }
    versions = {"scikit-learn": sklearn.__version__, "xgboost": xgboost.__version__}
    json.dump({"versions": versions, "predictions": predictions}, sys.stdout)
