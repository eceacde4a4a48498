"""Tells an agent about a new job, has it forget that conversation, and prints the receipt.

    pip install ".[memory]"
    python examples/forget_conversation.py FOLDER

The first run downloads the embedding model (480 MB). The agent follows a script, and needs no language model.
"""

import argparse
import sys
import uuid

from langchain_core.messages import AIMessage, HumanMessage

from afterdelete.memory import Memory, StoreError

QUESTION = "我在哪家公司工作？"


def turn(user, conversation, text, topic=None):
    """One message to the agent. A real one would have a model extract the facts, and write the reply."""
    history = user.history(conversation)
    message = history.add(HumanMessage(text))
    if plan := user.understand(text, conversation):
        print(f"User: {text}\nPlan: {plan.question or plan.description}")
        return None if plan.question else user.forget(plan, compact=True)
    if topic:
        user.remember(text, topic=topic, derived_from=[message], conversation=conversation)
    history.add(AIMessage(f"记住了：{text}"))
    return None


def knows_the_employer(user):
    return any(found.record.topic == "employer" for found in user.recall(QUESTION))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="where the stores are kept")
    sys.stdout.reconfigure(errors="replace")
    try:
        memory = Memory(parser.parse_args().folder)
    except StoreError as error:
        sys.exit(str(error))
    with memory:
        user, colleague = memory.user("example-user"), memory.user("example-colleague")
        first, second, third, other = (str(uuid.uuid4()) for _ in range(4))
        turn(colleague, other, "我在示例物流上班", "employer")
        turn(user, first, "我喜欢喝乌龙茶", "drink")
        turn(user, second, "我换工作了，新公司是数据动力", "employer")
        print("The agent knows the user's employer:", knows_the_employer(user))

        receipt = turn(user, third, "忘掉上次的对话")

        print("The agent knows the user's employer:", knows_the_employer(user))
        print("It still knows their drink:", any(record.topic == "drink" for record in user.memories()))
        print("It still knows the colleague's employer:", knows_the_employer(colleague))
        print(receipt)
        return 0 if receipt and receipt.passed else 1


if __name__ == "__main__":
    sys.exit(main())
