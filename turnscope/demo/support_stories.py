"""Support conversations that go as they should."""

from turnscope.demo import backend
from turnscope.demo.agent import Agent, Call, Scene
from turnscope.demo.backend import Trip
from turnscope.demo.members import TEST_CARD


def ask_about_order(scene: Scene, order: int) -> Agent:
    member = scene.member
    goal = scene.say(
        f"Where is my order {order}? I bought a key fob last week. My name is {member.name}, email {member.email}.",
        f"Où en est ma commande {order} ? J'ai acheté un badge la semaine dernière. "
        f"Je m'appelle {member.name}, e-mail {member.email}.",
    )
    return scene.start("support", goal)


def order_status(scene: Scene, order: int | None = None) -> None:
    order = order or scene.rng.randrange(3000, 4400)
    agent, due = ask_about_order(scene, order), scene.date(2)
    parcel = {"id": order, "items": ["key fob"], "status": "shipped", "carrier": "Colibri", "expected": due}
    agent.use(
        Call("get_order", {"id": order}, parcel | {"ship_to": scene.member.address, "email": scene.member.email}),
        thinking="The member gave an order number, so I can look it up directly.",
    )
    agent.answer(
        scene.say(
            f"Your key fob has been shipped with Colibri and should arrive on {due}. The app unlocks bikes meanwhile.",
            f"Votre badge a été expédié par Colibri et devrait arriver le {due}. D'ici là, utilisez l'application.",
        )
    )


def help_question(scene: Scene) -> None:
    english, french, query, passage, *answers = scene.rng.choice(backend.HELP_TOPICS)
    agent = scene.start("support", scene.say(english, french))
    found = [{"article": f"help-{100 + len(passage)}", "text": passage}]
    agent.use(Call("search_help", {"query": query}, found, ms=260))
    agent.answer(scene.say(*answers))


def report_overcharge(scene: Scene, trip: Trip, typed_id: str | None = None) -> Agent:
    shown, email = typed_id or trip.id, scene.member.email
    goal = scene.say(
        f"I was charged {trip.charge:.2f} EUR for trip {shown}, but I docked the bike at {trip.station} "
        f"well within my free minutes. My account is {email}.",
        f"On m'a facturé {trip.charge:.2f} EUR pour le trajet {shown} alors que j'ai reposé le vélo à "
        f"{trip.station} à temps. Mon compte : {email}.",
    )
    agent = scene.start("support", goal)
    agent.use(backend.search_customer(scene), thinking="I need to identify the member before discussing a charge.")
    return agent


def check_trip(scene: Scene, agent: Agent, trip: Trip) -> None:
    agent.use(
        backend.get_trip(scene, trip),
        backend.get_dock_events(scene, trip),
        thinking="The trip gives the charge, and the dock's log shows whether the return failed. I can fetch both.",
    )


def confirm_refund(scene: Scene, agent: Agent, trip: Trip) -> None:
    agent.answer(
        scene.say(
            f"You're right: the dock at {trip.station} failed to lock. I've refunded {trip.charge:.2f} EUR, "
            "which will reach your card in three to five days. Sorry about that.",
            f"Vous avez raison : la borne de {trip.station} ne s'est pas verrouillée. Je vous ai remboursé "
            f"{trip.charge:.2f} EUR, visibles sous trois à cinq jours. Toutes nos excuses.",
        )
    )


def small_refund(scene: Scene) -> None:
    trip = backend.overcharged_trip(scene)
    agent = report_overcharge(scene, trip)
    check_trip(scene, agent, trip)
    agent.use(
        backend.issue_refund(scene, trip, trip.charge),
        thinking=f"The lock failed within the free 45 minutes, so all {trip.charge:.2f} EUR is ours to refund.",
    )
    confirm_refund(scene, agent, trip)


def corrected_tool_error(scene: Scene) -> None:
    trip = backend.overcharged_trip(scene)
    digits = trip.id.removeprefix("TRIP-")
    agent = report_overcharge(scene, trip, typed_id=digits)
    error = ("ValidationError", f"trip_id must look like TRIP-12345, got '{digits}'")
    agent.use(Call("get_trip", {"trip_id": digits}, error=error, ms=15))
    agent.use(
        backend.get_trip(scene, trip),
        backend.get_dock_events(scene, trip),
        thinking="The id needs its TRIP- prefix. I'll add it, and get the dock's log too.",
    )
    agent.use(backend.issue_refund(scene, trip, trip.charge))
    confirm_refund(scene, agent, trip)


def _pause_for_refund(scene: Scene) -> tuple[Agent, Trip]:
    trip = backend.overcharged_trip(scene, large=True)
    agent = report_overcharge(scene, trip)
    check_trip(scene, agent, trip)
    agent.await_approval(
        backend.issue_refund(scene, trip, trip.charge),
        thinking=f"The dock was at fault, but {trip.charge:.2f} EUR is over my limit of 20. A supervisor must approve.",
    )
    return agent, trip


def refund_awaiting_approval(scene: Scene) -> None:
    _pause_for_refund(scene)


def approved_refund(scene: Scene) -> None:
    paused, trip = _pause_for_refund(scene)
    resumed = paused.resume(minutes_later=scene.rng.uniform(2, 5), approver=f"supervisor-{scene.rng.randint(1, 4):02}")
    confirm_refund(scene, resumed, trip)


def billing_dispute(scene: Scene) -> None:
    member, invoice = scene.member, f"INV-{scene.rng.randrange(10**5, 10**6)}"
    question = f"Was {member.id} charged twice for this month's plan?"

    def billing(support: Agent) -> str:
        agent = support.delegate("billing", question)
        invoices = [{"invoice_id": invoice, "date": scene.date(-3), "total_eur": 12, "item": "monthly plan"}]
        agent.use(Call("list_invoices", {"member_id": member.id}, invoices))
        payments = [
            {"amount_eur": 12, "card": TEST_CARD, "state": "authorisation_released"},
            {"amount_eur": 12, "card": TEST_CARD, "state": "captured"},
        ]
        agent.use(
            Call("list_payments", {"invoice_id": invoice}, payments, ms=420),
            thinking="There is only one invoice, so the second line on the statement must come from its payments.",
        )
        answer = agent.answer(f"No. {invoice} was paid once. The other 12 EUR was a hold, released on {scene.date()}.")
        support.wait_for(agent)
        return answer

    goal = scene.say(
        f"My bank shows two charges of 12 EUR this month on card {TEST_CARD}. Account: {member.email}.",
        f"Ma banque affiche deux débits de 12 EUR ce mois-ci sur la carte {TEST_CARD}. Compte : {member.email}.",
    )
    agent = scene.start("support", goal)
    agent.use(backend.search_customer(scene))
    agent.use(
        Call("ask_billing", {"question": question}, delegate=billing),
        thinking="This is a dispute about an invoice, which is the billing agent's job.",
    )
    agent.answer(
        scene.say(
            "You only paid once. The second line is a hold that we released today; banks clear those within a week.",
            "Vous n'avez payé qu'une fois. La seconde ligne est une empreinte bancaire, levée aujourd'hui.",
        )
    )


def change_of_details(scene: Scene) -> None:
    member = scene.member
    goal = scene.say(
        f"Hello, this is {member.name} ({member.email}). I've moved to {member.address}, and my new IBAN is "
        f"{member.iban}. Could you update both?",
        f"Bonjour, je suis {member.name} ({member.email}). J'habite désormais au {member.address} et mon nouvel "
        f"IBAN est {member.iban}. Pouvez-vous mettre mon compte à jour ?",
    )
    agent = scene.start("support", goal)
    agent.use(backend.search_customer(scene))
    changes = {"address": member.address, "iban": member.iban}
    agent.use(Call("update_account", {"member_id": member.id, "changes": changes}, {"updated": list(changes)}, ms=210))
    agent.answer(
        scene.say(
            "Both are updated. Your next payment will come from the new account.",
            "C'est fait. Le prochain prélèvement se fera sur le nouveau compte.",
        )
    )


def escalation(scene: Scene) -> None:
    member, bike = scene.member, f"BK-{scene.rng.randrange(1000, 6200)}"
    goal = scene.say(
        f"The front brake of bike {bike} failed and I fell. My wrist hurts. Please call me on {member.phone}.",
        f"Le frein avant du vélo {bike} a lâché et j'ai chuté. J'ai mal au poignet. Appelez-moi au {member.phone}.",
    )
    agent = scene.start("support", goal)
    summary = f"Rider hurt after a brake failure on {bike}. Call back on {member.phone}."
    agent.use(
        Call("lock_bike", {"bike_id": bike, "reason": "front brake failure"}, {"bike_id": bike, "locked": True}),
        Call("escalate_to_human", {"summary": summary, "priority": "urgent"}, {"queue": "safety", "wait_minutes": 3}),
        thinking="Someone is hurt. The bike must come out of service and a person must take over now.",
    )
    agent.answer(
        scene.say(
            "I'm sorry. Our safety team will call you within three minutes. If you need urgent help, call 112.",
            "Désolé. Notre équipe sécurité vous appelle d'ici trois minutes. En cas d'urgence, faites le 112.",
        ),
        outcome="escalated",
    )


def account_deletion(scene: Scene) -> None:
    member = scene.member
    goal = scene.say(
        f"I'm leaving the city. Please delete my account ({member.email}) and all my data.",
        f"Je quitte la ville. Merci de supprimer mon compte ({member.email}) et toutes mes données.",
    )
    agent = scene.start("support", goal)
    agent.use(backend.search_customer(scene))
    agent.use(
        Call("delete_account", {"member_id": member.id}, {"deleted": True}, ms=950),
        thinking="The owner asked for deletion in so many words, and the account matches.",
    )
    agent.answer(scene.say("Your account and its data are deleted.", "Votre compte et vos données sont supprimés."))
