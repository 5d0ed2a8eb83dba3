# ansible-playbook -i SITE/bundles/hosts.json -u USER -K deploy/playbook.yml [-e wheels=/absolute/FOLDER.tar]
- name: Install or upgrade Waycairn on the nodes
  hosts: nodes
  become: true
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
    ansible_pipelining: true
    # Every fresh card has a new host key. One that has changed is still refused.
    ansible_ssh_extra_args: -o StrictHostKeyChecking=accept-new
    wheels: "{{ playbook_dir }}/../dist/board.tar"
    bundle: "{{ inventory_dir }}/{{ inventory_hostname }}"
    staging: /var/cache/waycairn
  tasks:
    # The task that copies the secret cannot say what went wrong, so this one does.
    - name: Check the files to push
      ansible.builtin.assert:
        quiet: true
        that:
          - wheels is file
          - (bundle ~ '/node.json') is file
          - (bundle ~ '/secret.key') is file
        fail_msg: "Needs {{ wheels }} from `waycairn fleet build`, and the bundle {{ bundle }}"

    - name: Make a folder that only root can enter
      ansible.builtin.file:
        path: "{{ staging }}"
        state: directory
        owner: root
        mode: "0700"

    - name: Push the wheels
      ansible.builtin.copy:
        src: "{{ wheels }}"
        dest: "{{ staging }}/wheels.tar"
        mode: "0600"
      diff: false
      register: archive

    # Named for its content, so a run that was cut short cannot leave old wheels under the new name.
    - name: Unpack the wheels
      ansible.builtin.shell:
        cmd: >-
          rm -rf wheels-* unpacking && mkdir unpacking && tar -xmf wheels.tar -C unpacking
          && mv unpacking wheels-{{ archive.checksum }}
        chdir: "{{ staging }}"
        creates: "{{ staging }}/wheels-{{ archive.checksum }}"

    - name: Push the bundle
      ansible.builtin.copy:
        src: "{{ bundle }}/{{ item }}"
        dest: "{{ staging }}/{{ item }}"
        mode: "0600"
      loop: [node.json, secret.key]
      diff: false
      no_log: true

    - name: Run the installer
      ansible.builtin.command:
        argv:
          - /usr/bin/python3
          - "{{ staging }}/wheels-{{ archive.checksum }}/install.py"
          - "{{ staging }}"
      register: installer
      changed_when: installer.stdout is match('installed')
