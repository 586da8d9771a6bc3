"""Finds the claims in an agent's reply, and judges each on what happened before it."""

from didso.claims.judge import ClaimJudge, JudgedReply, judge_replies
from didso.claims.judging.tree import Repo
from didso.claims.model import Claim, JudgedClaim
from didso.claims.reading.reader import find_claims
from didso.claims.replies import classify_reply
from didso.claims.rules import ClaimKind, ClaimRules, Runner

__all__ = [
    "Claim",
    "ClaimJudge",
    "ClaimKind",
    "ClaimRules",
    "JudgedClaim",
    "JudgedReply",
    "Repo",
    "Runner",
    "classify_reply",
    "find_claims",
    "judge_replies",
]
