"""Lists, copies a topic in a transaction, and tries a derived one, with librdkafka."""

import sys

from confluent_kafka import Consumer, KafkaError, Producer

bootstrap, name, source, target, derived = sys.argv[1:]
config = {
    "bootstrap.servers": bootstrap,
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "PLAIN",
    "sasl.username": "millrace",
    "sasl.password": "millrace",
}

producer = Producer({**config, "linger.ms": 500})
for partition in range(3):
    producer.produce(
        derived,
        "x",
        partition=partition,
        on_delivery=lambda error, _: print("refused" if error == KafkaError.TOPIC_AUTHORIZATION_FAILED else error),
    )
producer.flush()
cluster = producer.list_topics()
for topic in cluster.topics:
    print("topic", topic)
for broker in cluster.brokers.values():
    print("port", broker.port)

consumer = Consumer({**config, "group.id": name, "auto.offset.reset": "earliest", "enable.auto.commit": False})
consumer.subscribe([source])
producer = Producer({**config, "transactional.id": name})
producer.init_transactions()
records = consumer.consume(3)
producer.begin_transaction()
for record in records:
    producer.produce(target, record.value(), partition=record.partition())
producer.send_offsets_to_transaction(consumer.position(consumer.assignment()), consumer.consumer_group_metadata())
producer.commit_transaction()
consumer.close()
