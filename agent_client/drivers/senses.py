from agent_client.drivers.json_lines import Senses as Senses
